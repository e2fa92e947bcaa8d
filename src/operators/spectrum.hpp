#pragma once

#include "grid/box.hpp"

namespace tessera {

/// The Fourier transform over the last two axes, with at least one of each conjugate pair. The
/// order of frequencies depends on the size and the device, so use spectra only element by element.
Tensor to_spectrum(const Tensor& image);
/// The inverse, which may overwrite the spectrum.
Tensor from_spectrum(const Tensor& spectrum, Size size);

}  // namespace tessera
