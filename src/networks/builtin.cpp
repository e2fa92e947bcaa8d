#include "networks/builtin.hpp"

#include "base/error.hpp"
#include "base/filters.hpp"

namespace tessera {
namespace {

constexpr const char* format_version = "2";
/// How far the features see, in pixels.
constexpr Index reach_of_features = 13;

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

Activation activation_of(const Parameters& parameters) {
  const std::string name = parameters.metadata("activation");
  require(name == "silu" || name == "relu", "its activation is '{}', not silu or relu", name);
  return name == "silu" ? Activation::silu : Activation::relu;
}

}  // namespace

Weights BuiltinNetwork::untrained(Index channels, NoiseKey key) {
  using Widths = std::array<Index, 3>;
  const UNet::Shape shape{.inputs = 6 * channels + 2,
                          .widths = channels == 1 ? Widths{48, 80, 96} : Widths{64, 96, 128},
                          .outputs = 4 * channels,
                          .encoding_blocks = 2,
                          .decoding_blocks = 3,
                          .bottom_blocks = 4,
                          .closing_kernel = 1};
  return {UNet::random_weights(shape, key).tensors,
          {{"format", format}, {"format_version", format_version}, {"activation", "silu"}}};
}

void BuiltinNetwork::upgrade(Weights& weights) {
  const std::string version = std::exchange(weights.metadata["format_version"], format_version);
  if (version == format_version) return;
  require(version == "1", "a later Tessera wrote this model; upgrade");
  // Version 1 knew only ReLU, and one block, with no number, where there may now be several.
  weights.metadata["activation"] = "relu";
  for (const auto& [old_name, tensor] : std::exchange(weights.tensors, {})) {
    std::string name = old_name;
    if (const auto place = name.find("code."); place != std::string::npos)
      name.insert(place + 4, "0");
    weights.tensors[name] = tensor;
  }
}

BuiltinNetwork::BuiltinNetwork(Parameters& parameters)
    : unet_(parameters, activation_of(parameters)) {
  traits_ = {.name = "Tessera U-Net",
             .channels = unet_.outputs() / 4,
             .stride = 8,
             .reach = round_up(2 * unet_.reach() + reach_of_features, 8),
             .halo = 16,
             .takes_level_map = true};
}

Tensor BuiltinNetwork::denoise(const Tensor& noisy, const Tensor& level) const {
  const Tensor half_level = level.size(-1) > 1 ? shrink(level, 2) : level;
  const Tensor quads = unet_(features(noisy, half_level)).unflatten(1, {-1, 4});
  return noisy - at::pixel_shuffle((quads * half_level.unsqueeze(2)).flatten(1, 2), 2);
}

}  // namespace tessera
