#include "networks/error_network.hpp"

#include "base/filters.hpp"
#include "operators/fourier.hpp"

namespace tessera {
namespace {

constexpr Index planes_seen = 9;
/// The echo restores frequencies whose power the optics keep more than this share of.
constexpr double damping = 0.02;

Tensor tamed(const Tensor& deviations) { return deviations.nan_to_num(0).clamp_(-6, 6); }

UNet float_unet(const Weights& weights, at::Device device) {
  Parameters parameters(weights, {device, at::kFloat});
  return {parameters, Activation::relu};
}

}  // namespace

Tensor echo_of(const Operator& optics, const Tensor& residual, const Box& window) {
  const Tensor power = power_of(optics, residual, window);
  const Tensor inverse = complex(1 / (power / (power.amax({1, 2}, true) + 1e-30) + damping));
  const auto back = [&](const Tensor& y) { return optics.adjoint(filter(y, inverse), window); };
  const Tensor noise_gain =
      optics.is_stationary()
          ? back(central_pixel(residual)).square_().sum({1, 2}, true) / square(optics.stride())
          : wide_mean(back((NoiseKey(0) / "echo").normal_like(residual, window)).square_(), 24);
  return back(tamed(residual)) / noise_gain.sqrt();
}

const UNet::Shape ErrorNetwork::shape{.inputs = 4 * planes_seen + 1,
                                      .widths = {24, 32, 48},
                                      .outputs = 8,
                                      .encoding_blocks = 1,
                                      .decoding_blocks = 1,
                                      .bottom_blocks = 2,
                                      .closing_kernel = 3};

Tensor ErrorNetwork::features(const Evidence& evidence) {
  const Tensor& mean = evidence.mean;
  const Tensor variance = evidence.variance.add(evidence.noise_variance, square(0.02)) + 1e-30;
  const Tensor near = smooth(variance, 1).sqrt_();
  const Tensor wide = smooth(variance, 5).sqrt_();
  const auto size = [&](const Tensor& deviation) { return (deviation / wide).add_(0.03).log_(); };
  const auto detail = [&](const Tensor& around, double gain) {
    const Tensor step = (mean - around).div_(wide).mul_(gain);
    return step.abs().log1p_().copysign_(step);
  };
  const Tensor& residual = evidence.residual;
  return at::stack(
      {size(variance.sqrt()), size(near), size(evidence.noise_variance.sqrt()),
       detail(box_mean(mean, 1), 2), detail(smooth(mean, 2), 1), detail(smooth(mean, 5), 0.5),
       tamed(residual) / 2, residual.isnan().to(at::kFloat) - 0.5, tamed(evidence.echo) / 2,
       1.5 * (near + wide)},
      1);
}

ErrorNetwork::ErrorNetwork(const Weights& weights, at::Device device)
    : unet_(float_unet(weights, device)) {}

Tensor ErrorNetwork::operator()(const Tensor& features) const {
  const Tensor seen = at::pixel_unshuffle(features.slice(1, 0, planes_seen), 2);
  // A constant plane stands in for biases.
  const Tensor logarithm = unet_(at::constant_pad_nd(seen, {0, 0, 0, 0, 0, 1}, 1));
  // Bounded, since an image unlike any in training may give anything.
  return at::pixel_shuffle(logarithm, 2).clamp(-3, 3).exp() * features.slice(1, -1);
}

}  // namespace tessera
