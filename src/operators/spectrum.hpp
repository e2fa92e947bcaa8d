#pragma once

#include <vector>

#include "grid/box.hpp"

namespace tessera {

/// The Fourier transform over the last two axes, with at least one of each conjugate pair. The
/// order of frequencies depends on the size and the device, so use spectra only element by element.
Tensor to_spectrum(const Tensor& image);
/// The inverse, which may overwrite the spectrum.
Tensor from_spectrum(const Tensor& spectrum, Size size);

/// An image, and the spectrum of a filter for all its planes or for each.
struct Filtering {
  Tensor image;
  Tensor spectrum;
};

/// The sum of these periodic convolutions. The images have one shape.
Tensor filtered_sum(const std::vector<Filtering>& terms);

}  // namespace tessera
