#include "sampler/flux.hpp"

#include "base/filters.hpp"

namespace tessera {
namespace {

/// In noise deviations above the lower bound. What lies higher is a source.
constexpr double highest_ground = 6;
/// The readings this near to each other share one factor.
constexpr Index source_radius = 6;
constexpr Index ground_radius = 24;
/// A flux is expected to be out by this share, so one that the data fix less well stays as it is.
constexpr double likely_change = 0.1;
constexpr double largest_change = 0.5;

/// Round each reading, the share of `light` that best makes up for `miss`, by least squares.
Tensor local_share(const Tensor& light, const Tensor& miss, const Tensor& weight, Index radius) {
  const Tensor say = weight * light;
  const double reluctance = 1 / square(2 * static_cast<double>(radius) * likely_change);
  return wide_mean(say * miss, radius) / (wide_mean(say * light, radius) + reluctance);
}

}  // namespace

Tensor with_fluxes_fitted(const Posterior& posterior, Tensor image, const Readings& readings,
                          const Tensor& jitter, const Box& window) {
  const Operator& optics = *posterior.optics;
  // A pixel takes the mean over the readings that it lights, or less if it lights them faintly.
  const Tensor lit =
      optics.adjoint(at::ones_like(jitter), window).clamp_min(ratio(1, square(optics.stride())));
  const auto rescale = [&](const Tensor& part, Index radius) {
    const Tensor model = optics.apply(image, window);
    const GaussianData data = posterior.likelihood->near(readings, model, 0 * posterior.noise);
    const Tensor miss = (data.target - model).addcmul_(data.variance.sqrt(), jitter);
    const Tensor share =
        local_share(optics.apply(part, window), miss, data.seen / data.variance, radius);
    image = image.addcmul(
        part, (optics.adjoint(share, window) / lit).clamp_(-largest_change, largest_change));
  };
  const Tensor height = (image - posterior.prior.lower_bound).relu_();
  const Tensor ground = at::minimum(height, highest_ground * posterior.noise);
  rescale(height - ground, source_radius);
  rescale(ground, ground_radius);
  return image;
}

}  // namespace tessera
