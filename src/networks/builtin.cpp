#include "networks/builtin.hpp"

#include "base/filters.hpp"

namespace tessera {
namespace {

/// Differences saturate at this many deviations, so half precision holds any dynamic range.
constexpr double saturation = 64;

Tensor coarse_mean(const Tensor& x) { return enlarge(shrink(x, 4), 4); }

/// Differences at three scales, in deviations. Near a very bright source the finer ones still show
/// the noise. A constant plane stands in for biases.
Tensor features(const Tensor& noisy, const Tensor& half_level) {
  const Tensor quads = at::pixel_unshuffle(noisy, 2).unflatten(1, {-1, 4});
  const Tensor mean = quads.mean(2, /*keepdim=*/true);
  const Tensor differences = at::cat({quads - mean, 2 * (mean - box_mean(mean, 1)),
                                      mean - coarse_mean(mean.squeeze(2)).unsqueeze(2)},
                                     2);
  const Tensor scaled =
      differences.div_(saturation * half_level.unsqueeze(2)).tanh_().mul_(saturation);

  const Tensor one = at::ones_like(mean.select(1, 0));
  Tensor level_contrast = at::zeros_like(one);
  if (half_level.size(-1) > 1) {
    const Tensor log_level = half_level.log().mean(1, /*keepdim=*/true);
    level_contrast += log_level - coarse_mean(log_level);
  }
  return at::cat({scaled.flatten(1, 2), level_contrast, one}, 1);
}

}  // namespace

UNet::Shape BuiltinNetwork::shape(Index channels) {
  using Widths = std::array<Index, 3>;
  return {6 * channels + 2, channels == 1 ? Widths{48, 96, 128} : Widths{64, 128, 128},
          4 * channels};
}

BuiltinNetwork::BuiltinNetwork(Parameters& parameters) : unet_(parameters) {
  traits_ = {.name = "Tessera U-Net",
             .channels = unet_.outputs() / 4,
             .stride = 8,
             .reach = 80,
             .halo = 16,
             .takes_level_map = true};
}

Tensor BuiltinNetwork::denoise(const Tensor& noisy, const Tensor& level) const {
  const Tensor half_level = level.size(-1) > 1 ? shrink(level, 2) : level;
  const Tensor quads = unet_(features(noisy, half_level)).unflatten(1, {-1, 4});
  return noisy - at::pixel_shuffle((quads * half_level.unsqueeze(2)).flatten(1, 2), 2);
}

}  // namespace tessera
