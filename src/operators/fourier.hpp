#pragma once

#include <map>
#include <mutex>

#include "operators/operator.hpp"
#include "operators/spectrum.hpp"

namespace tessera {

/// Periodic convolution with the filter whose spectrum is given.
inline Tensor filter(const Tensor& image, const Tensor& spectrum) {
  return filtered_sum({{image, spectrum}});
}

/// A real spectrum, in the type that is quickest to filter with.
inline Tensor complex(const Tensor& real) { return real.to(at::kComplexFloat); }

/// Zeros in the shape of `like`, but for a 1 at this place in every channel.
inline Tensor unit_pixel(const Tensor& like, Index row = 0, Index col = 0) {
  Tensor pixel = at::zeros(like.sizes(), like.options());
  pixel.select(-1, col).select(-1, row).fill_(1);
  return pixel;
}

inline Tensor central_pixel(const Tensor& like) {
  return unit_pixel(like, (like.size(-2) - 1) / 2, (like.size(-1) - 1) / 2);
}

/// The spectrum of a symmetric map, from its response to one pixel. So an operator need only say
/// how to apply it. The spectrum is real and positive, so where the pixel lies does not matter.
Tensor spectrum_of(const auto& map, const Tensor& like) {
  return to_spectrum(map(central_pixel(like))).abs();
}

/// The spectrum of an operator after its adjoint, on outputs like `like`.
inline Tensor power_of(const Operator& op, const Tensor& like, const Box& window) {
  return spectrum_of([&](const Tensor& y) { return op.apply(op.adjoint(y, window), window); },
                     like);
}

/// The spectrum of minus the periodic Laplacian, which is the gradient's adjoint times itself.
Tensor laplacian_spectrum(Size size, at::Device device);

/// `box`, extended down and to the right until its sides over `stride` are quick to transform.
Box fast_window(const Box& box, Index stride);

/// Likewise, but extended whichever way keeps it inside `bounds`, which is itself quick to
/// transform.
Box fast_window_within(const Box& box, const Box& bounds);

/// Spectra by window size. Windows have only a few sizes. Thread-safe.
class SpectrumCache {
 public:
  template <class Make>
  Tensor get(Size size, at::Device device, Make make) const {
    const std::scoped_lock lock(mutex_);
    Tensor& spectrum = spectra_[{size, device.type()}];
    if (!spectrum.defined()) spectrum = make();
    return spectrum;
  }

 private:
  mutable std::mutex mutex_;
  mutable std::map<std::pair<Size, at::DeviceType>, Tensor> spectra_;
};

}  // namespace tessera
