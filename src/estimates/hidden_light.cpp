#include "estimates/hidden_light.hpp"

#include "operators/fourier.hpp"

namespace tessera {
namespace {

/// What the readings get of a point in the middle of the frame, from the most to nothing.
Tensor shares_of_a_point(const Posterior& posterior) {
  constexpr double rounding = 1e-6;
  const Operator& optics = *posterior.optics;
  const Box& frame = posterior.tiling().frame();
  const Box pixel = Box::at(frame.rows() / 2, frame.cols() / 2, {1, 1});
  const Box window =
      fast_window(pixel.grown(optics.reach()).grown(optics.stride()), optics.stride());
  const Tensor point = reframe(at::ones_like(posterior.noise), pixel, window, 0);
  const Tensor shares = optics.apply(point, window).to(at::kCPU, at::kDouble).flatten(1).t();
  return std::get<0>((shares * (shares > rounding * shares.amax(0))).sort(0, /*descending=*/true));
}

}  // namespace

Tensor hidden_light(const Posterior& posterior, const Tensor& full_pixels) {
  const Index pixels_per_reading = square(posterior.optics->stride());
  const Tensor shares = shares_of_a_point(posterior);
  const Tensor full = (full_pixels / pixels_per_reading).ceil_().to(at::kLong);
  // In units of the level: the point's light on the full readings, over that on the next.
  const Tensor light = (shares.cumsum(0) - shares) / shares.abs();
  const Tensor level = posterior.saturation.to(at::kCPU, at::kDouble).flatten();
  return (light.gather(0, full.clamp_max(shares.size(0) - 1)) - full) * level * pixels_per_reading;
}

}  // namespace tessera
