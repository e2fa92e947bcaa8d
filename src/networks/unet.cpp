#include "networks/unet.hpp"

#include <ranges>

#include "base/error.hpp"

namespace tessera {
namespace {

/// fine + pixel_shuffle(coarse) in one pass over channels-last memory.
Tensor add_shuffled(const Tensor& fine, const Tensor& coarse) {
  const Tensor target = fine.permute({0, 2, 3, 1}).unflatten(2, {-1, 2}).unflatten(1, {-1, 2});
  const Tensor source = coarse.permute({0, 2, 3, 1}).unflatten(3, {2, 2, -1}).transpose(2, 3);
  return (target + source).flatten(3, 4).flatten(1, 2).permute({0, 3, 1, 2});
}

std::map<std::string, std::vector<Index>> weight_shapes(const UNet::Shape& shape) {
  const auto& widths = shape.widths;
  std::map<std::string, std::vector<Index>> shapes{
      {"head.weight", {widths[0], shape.inputs, 3, 3}},
      {"tail.weight", {shape.outputs, widths[0], 3, 3}}};
  const auto add_blocks = [&](const std::string& name, Index count, Index width) {
    for (Index i = 0; i < count; ++i) {
      shapes[fmt::format("{}{}.0.weight", name, i)] = {width, width, 3, 3};
      shapes[fmt::format("{}{}.2.weight", name, i)] = {width, width, shape.closing_kernel,
                                                       shape.closing_kernel};
    }
  };
  add_blocks("bottom", shape.bottom_blocks, widths[2]);
  for (const std::size_t i : {0, 1}) {
    const std::string level = fmt::format("level{}", i);
    add_blocks(level + ".encode", shape.encoding_blocks, widths.at(i));
    add_blocks(level + ".decode", shape.decoding_blocks, widths.at(i));
    shapes[level + ".down.weight"] = {widths.at(i + 1), widths.at(i), 2, 2};
    shapes[level + ".up.weight"] = {4 * widths.at(i), widths.at(i + 1), 1, 1};
  }
  return shapes;
}

}  // namespace

Weights UNet::random_weights(const Shape& shape, NoiseKey key) {
  Weights weights;
  for (const auto& [name, sizes] : weight_shapes(shape)) {
    const Index fan_in = sizes[1] * sizes[2] * sizes[3];
    const bool ends_a_branch = name.ends_with(".2.weight") || name == "tail.weight";
    const double deviation = (ends_a_branch ? 0.05 : 0.8) / std::sqrt(static_cast<double>(fan_in));
    weights.tensors[name] =
        deviation * (key / name).normal(1, Box::of({sizes[0], fan_in}), at::kCPU).reshape(sizes);
  }
  return weights;
}

UNet::Level::Level(Parameters& parameters, Activation activation, const std::string& name)
    : encode(parameters, activation, name + ".encode"),
      down(parameters, name + ".down", 2, 2),
      up(parameters, name + ".up", 1),
      decode(parameters, activation, name + ".decode") {}

UNet::UNet(Parameters& parameters, Activation activation)
    : backend_(parameters.backend()),
      head_(parameters, "head", 3),
      levels_{{parameters, activation, "level0"}, {parameters, activation, "level1"}},
      bottom_(parameters, activation, "bottom"),
      tail_(parameters, "tail", 3) {}

Index UNet::reach() const {
  Index reach = bottom_.reach();
  for (const Level& level : levels_ | std::views::reverse)
    reach = 2 * reach + 1 + level.encode.reach() + level.decode.reach();
  return head_.reach() + reach + tail_.reach();
}

Tensor UNet::from_level(const Tensor& x, std::size_t depth) const {
  if (depth == levels_.size()) return bottom_(x);
  const Level& level = levels_[depth];
  const Tensor skip = level.encode(x);
  return level.decode(add_shuffled(skip, level.up(from_level(level.down(skip), depth + 1))));
}

Tensor UNet::operator()(const Tensor& batch) const {
  return tail_(from_level(head_(backend_.activations(batch)), 0))
      .to(at::kFloat, false, false, at::MemoryFormat::Contiguous);
}

}  // namespace tessera
