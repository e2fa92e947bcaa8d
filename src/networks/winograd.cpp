#include "networks/winograd.hpp"

#include <ATen/TensorIterator.h>

namespace tessera {
namespace {

using winograd::Group;
using winograd::Images;
using winograd::outputs_a_side;
using winograd::points;
using winograd::points_a_side;

/// Enough for the matrix products to run at full speed, and few enough to stay in the cache.
constexpr Index blocks_in_a_group = 24;

/// Calls task(first, last) for parts of a range, on as many threads as LibTorch has been given.
void in_parts(Index count, const std::function<void(Index, Index)>& task) {
  const Tensor indices = at::arange(count);
  at::TensorIteratorConfig().add_const_input(indices).build().for_each(
      [&](char** data, const Index* /*strides*/, Index length, Index /*rows*/) {
        Index first = 0;
        std::memcpy(&first, *data, sizeof first);
        task(first, first + length);
      },
      /*grain_size=*/1);
}

/// Points x 9: each tap's value at each point, over the point's Lagrange denominator.
const Tensor& taps_to_points() {
  static const Tensor transform = [] {
    using winograd::a, winograd::b;
    const Tensor finite = at::tensor({0.F, a, -a, b, -b}).to(at::kDouble).unsqueeze(1);
    const Tensor denominators = (finite - finite.t()).fill_diagonal_(1).prod(1, /*keepdim=*/true);
    const Tensor line =
        at::cat({finite.pow(at::arange(3)) / denominators, at::eye(3, at::kDouble).slice(0, 2)});
    return at::kron(line, line).to(at::kFloat);
  }();
  return transform;
}

Tensor with_room_for(const Tensor& x, Index channels) {
  return at::empty({x.size(0), channels, x.size(2), x.size(3)}, x.options(),
                   at::MemoryFormat::ChannelsLast);
}

}  // namespace

bool Winograd::suits(const Tensor& weight) {
  const Index widest = std::max(weight.size(0), weight.size(1));
  return weight.is_cpu() && weight.scalar_type() == at::kFloat && weight.size(2) == 3 &&
         widest >= 24 && widest <= 128;
}

Winograd::Winograd(const Tensor& weight, const std::optional<Tensor>& bias)
    : weight_(at::mm(taps_to_points(), weight.permute({2, 3, 1, 0}).reshape({9, -1}))
                  .view({points, weight.size(1), -1})),
      bias_(bias ? bias->repeat(blocks_in_a_group * outputs_a_side) : Tensor()) {}

Tensor Winograd::operator()(const Tensor& x, Activation then) const {
  const Images y(with_room_for(x, weight_.size(2)));
  convolve(Images(x), [&](Group& group) {
    group.activate(then);
    group.store(y, nullptr);
  });
  return y.tensor();
}

Tensor Winograd::added_to(const Tensor& sum, const Tensor& x) const {
  const Images y(sum);
  convolve(Images(x), [&](Group& group) { group.store(y, &y); });
  return y.tensor();
}

Tensor Winograd::residual_block(Activation then, const Tensor& mixing, const Tensor& x) const {
  const Images input(x);
  const Images y(with_room_for(x, x.size(1)));
  convolve(input, [&](Group& group) {
    group.activate(then);
    group.mix(mixing);
    group.store(y, &input);
  });
  return y.tensor();
}

void Winograd::convolve(const Images& x, const std::function<void(Group&)>& finish) const {
  in_parts(ceil_div(x.blocks(), blocks_in_a_group), [&](Index first, Index last) {
    Group group(blocks_in_a_group, std::max(weight_.size(1), weight_.size(2)));
    for (Index i = first; i < last; ++i) {
      group.load<points_a_side>(x, i * blocks_in_a_group);
      group.convolve(weight_);
      if (bias_.defined()) group.add_bias(bias_);
      finish(group);
    }
  });
}

Tensor Winograd::weight_gradient(const Tensor& x, const Tensor& gradient) {
  constexpr Index together = 126;
  const Images from(x);
  const Images to(gradient);
  Group inputs(together, from.channels());
  Group outputs(together, to.channels());
  const Tensor sums = at::zeros({points, from.channels(), to.channels()});
  for (Index first = 0; first < from.blocks(); first += together) {
    inputs.load<points_a_side>(from, first);
    outputs.load<outputs_a_side>(to, first);
    sums.baddbmm_(inputs.at_points().mT(), outputs.at_points());
  }
  return at::mm(taps_to_points().t(), sums.flatten(1))
      .view({3, 3, from.channels(), to.channels()})
      .permute({3, 2, 0, 1});
}

}  // namespace tessera
