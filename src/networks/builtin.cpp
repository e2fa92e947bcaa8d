#include "networks/builtin.hpp"

#include <array>

#include "base/error.hpp"
#include "base/filters.hpp"

namespace tessera {
namespace {

/// Differences saturate at this many deviations, so half precision holds any dynamic range.
constexpr double saturation = 64;

Tensor wide_mean(const Tensor& x) { return enlarge(shrink(x, 4), 4); }

/// Differences at three scales, in deviations. Near a very bright source the finer ones still show
/// the noise. A constant plane stands in for biases.
Tensor features(const Tensor& noisy, const Tensor& half_level) {
  const Tensor quads = at::pixel_unshuffle(noisy, 2).unflatten(1, {-1, 4});
  const Tensor mean = quads.mean(2, /*keepdim=*/true);
  const Tensor differences = at::cat({quads - mean, 2 * (mean - box_mean(mean, 1)),
                                      mean - wide_mean(mean.squeeze(2)).unsqueeze(2)},
                                     2);
  const Tensor scaled =
      differences.div_(saturation * half_level.unsqueeze(2)).tanh_().mul_(saturation);

  const Tensor one = at::ones_like(mean.select(1, 0));
  Tensor level_contrast = at::zeros_like(one);
  if (half_level.size(-1) > 1) {
    const Tensor log_level = half_level.log().mean(1, /*keepdim=*/true);
    level_contrast += log_level - wide_mean(log_level);
  }
  return at::cat({scaled.flatten(1, 2), level_contrast, one}, 1);
}

/// fine + pixel_shuffle(coarse) in one pass over channels-last memory.
Tensor add_shuffled(const Tensor& fine, const Tensor& coarse) {
  const Tensor target = fine.permute({0, 2, 3, 1}).unflatten(2, {-1, 2}).unflatten(1, {-1, 2});
  const Tensor source = coarse.permute({0, 2, 3, 1}).unflatten(3, {2, 2, -1}).transpose(2, 3);
  return (target + source).flatten(3, 4).flatten(1, 2).permute({0, 3, 1, 2});
}

}  // namespace

std::map<std::string, std::vector<Index>> BuiltinNetwork::weight_shapes(Index channels) {
  const auto widths =
      channels == 1 ? std::array<Index, 3>{48, 96, 128} : std::array<Index, 3>{64, 128, 128};
  std::map<std::string, std::vector<Index>> shapes{
      {"head.weight", {widths[0], 6 * channels + 2, 3, 3}},
      {"tail.weight", {4 * channels, widths[0], 3, 3}}};
  const auto add_block = [&](const std::string& name, Index width) {
    shapes[name + ".0.weight"] = shapes[name + ".2.weight"] = {width, width, 3, 3};
  };
  for (const std::size_t i : {0, 1}) {
    const std::string level = fmt::format("level{}", i);
    add_block(level + ".encode", widths.at(i));
    add_block(level + ".decode", widths.at(i));
    add_block(fmt::format("bottom{}", i), widths[2]);
    shapes[level + ".down.weight"] = {widths.at(i + 1), widths.at(i), 2, 2};
    shapes[level + ".up.weight"] = {4 * widths.at(i), widths.at(i + 1), 1, 1};
  }
  return shapes;
}

BuiltinNetwork::Level::Level(Parameters& parameters, const std::string& name)
    : encode(parameters, name + ".encode"),
      down(parameters, name + ".down", 2, 2),
      up(parameters, name + ".up", 1),
      decode(parameters, name + ".decode") {}

BuiltinNetwork::BuiltinNetwork(Parameters& parameters)
    : backend_(parameters.backend()),
      head_(parameters, "head", 3),
      levels_{{parameters, "level0"}, {parameters, "level1"}},
      bottom_{{parameters, "bottom0"}, {parameters, "bottom1"}},
      tail_(parameters, "tail", 3) {
  traits_ = {.name = "Tessera U-Net",
             .channels = tail_.outputs() / 4,
             .stride = 8,
             .reach = 80,
             .halo = 16,
             .takes_level_map = true};
}

Tensor BuiltinNetwork::unet(const Tensor& x, std::size_t depth) const {
  if (depth == levels_.size()) return bottom_[1](bottom_[0](x));
  const Level& level = levels_[depth];
  const Tensor skip = level.encode(x);
  return level.decode(add_shuffled(skip, level.up(unet(level.down(skip), depth + 1))));
}

Tensor BuiltinNetwork::denoise(const Tensor& noisy, const Tensor& level) const {
  const Tensor half_level = level.size(-1) > 1 ? shrink(level, 2) : level;
  const Tensor output = tail_(unet(head_(backend_.activations(features(noisy, half_level))), 0));
  const Tensor quads =
      output.to(at::kFloat, false, false, at::MemoryFormat::Contiguous).unflatten(1, {-1, 4});
  return noisy - at::pixel_shuffle((quads * half_level.unsqueeze(2)).flatten(1, 2), 2);
}

}  // namespace tessera
