#include "solver/fading.hpp"

#include "operators/fourier.hpp"

namespace tessera {
namespace {

/// For each channel, direction and distance, the sum of `energy` that far or further from pixel 0.
Tensor tails_of(const Tensor& energy) {
  const Index half = energy.size(1) / 2;
  const Tensor lines = at::stack({energy.sum(1), energy.sum(2)}, 1);
  const Tensor inward =
      at::cat({lines.slice(2, 0, half).flip(2), lines.roll(-1, 2).slice(2, half)}, 1);
  return inward.cumsum(2).flip(2);
}

}  // namespace

Index halo_for_fading(const Operator& optics, const Tensor& tie_over_noise, double tolerance,
                      Index most) {
  const Box box = fast_window(Box::of({2 * most, 2 * most}), 1);
  const Tensor pixel = unit_pixel(tie_over_noise.expand({-1, box.rows(), box.cols()}));
  const Tensor from_data = tie_over_noise * to_spectrum(optics.adjoint(pixel, box));
  const Tensor down = to_spectrum(pixel - pixel.roll(1, 1));
  const Tensor across = to_spectrum(pixel - pixel.roll(1, 2));
  const Tensor precision = at::stack({from_data, down, across}).abs().square_().sum(0);
  const auto energy_of = [&](const Tensor& spectrum) {
    return from_spectrum(spectrum / precision, box.size()).square_();
  };
  const Tensor data = energy_of(from_data);
  const Tensor ties = energy_of(down) + energy_of(across);
  // A window has no use for the readings within the optics' reach of its rim.
  const Index reach = optics.reach().longest();
  const Tensor missed =
      tails_of(data).slice(2, 0, most - reach) + tails_of(ties).slice(2, reach, most);
  const Tensor allowed = square(tolerance) * (data + ties).sum({1, 2}, /*keepdim=*/true);
  return reach + (missed > allowed).sum(2).max().item<Index>();
}

}  // namespace tessera
