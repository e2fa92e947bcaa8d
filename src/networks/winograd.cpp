#include "networks/winograd.hpp"

#include <ATen/TensorIterator.h>
#include <ATen/native/CPUBlas.h>

#include "networks/winograd_blocks.hpp"

namespace tessera {
namespace {

using winograd::outputs_a_side;
using winograd::points;
using winograd::points_a_side;

constexpr Index most_channels = 128;

/// Calls task(first, last) for parts of a range, on as many threads as LibTorch has been given.
void in_parts(Index count, const std::function<void(Index, Index)>& task) {
  const Tensor indices = at::arange(count);
  at::TensorIteratorConfig().add_const_input(indices).build().for_each(
      [&](char** data, const Index* /*strides*/, Index length, Index /*rows*/) {
        Index first = 0;
        std::memcpy(&first, *data, sizeof first);
        task(first, first + length);
      },
      /*grain_size=*/16);
}

/// A batch of images, cut into numbered blocks of 4 x 4 pixels.
class Blocks {
 public:
  explicit Blocks(const Tensor& batch)
      : batch_(batch.contiguous(at::MemoryFormat::ChannelsLast)),
        values_(batch_.data_ptr<float>()),
        channels_(batch.size(1)),
        rows_(batch.size(2)),
        cols_(batch.size(3)),
        down_(ceil_div(rows_, outputs_a_side)),
        across_(ceil_div(cols_, outputs_a_side)) {}

  Index count() const { return batch_.size(0) * down_ * across_; }
  Index channels() const { return channels_; }

  /// The square around a block. Its pixels beyond the image are all at `beyond`.
  template <int side>
  winograd::Square<side> square(Index block, float* beyond) const {
    constexpr Index margin = (side - outputs_a_side) / 2;
    const Index item = block / (down_ * across_);
    const Index top = block / across_ % down_ * outputs_a_side - margin;
    const Index left = block % across_ * outputs_a_side - margin;
    const Index corner = ((item * rows_ + top) * cols_ + left) * channels_;
    const bool all_inside = top >= 0 && left >= 0 && top + side <= rows_ && left + side <= cols_;
    winograd::Square<side> pixels;
    for (Index row = 0; row < side; ++row) {
      for (Index col = 0; col < side; ++col) {
        const bool inside = all_inside || (top + row >= 0 && top + row < rows_ && left + col >= 0 &&
                                           left + col < cols_);
        pixels[row][col] = inside ? values_ + corner + (row * cols_ + col) * channels_ : beyond;
      }
    }
    return pixels;
  }

 private:
  Tensor batch_;
  float* values_;
  Index channels_, rows_, cols_, down_, across_;
};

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

}  // namespace

bool Winograd::suits(const Tensor& weight) {
  const auto is_middling = [](Index channels) {
    return channels >= 32 && channels <= most_channels && channels % winograd::lanes == 0;
  };
  return weight.is_cpu() && weight.scalar_type() == at::kFloat && weight.size(2) == 3 &&
         is_middling(weight.size(0)) && is_middling(weight.size(1));
}

Winograd::Winograd(const Tensor& weight, const std::optional<Tensor>& bias)
    : weight_(at::mm(taps_to_points(), weight.permute({2, 3, 1, 0}).reshape({9, -1}))
                  .view({points, weight.size(1), -1})),
      bias_(bias ? bias->contiguous() : at::zeros(weight.size(0))) {}

Tensor Winograd::operator()(const Tensor& x, Activation then) const {
  Tensor y = at::empty({x.size(0), weight_.size(2), x.size(2), x.size(3)}, x.options(),
                       at::MemoryFormat::ChannelsLast);
  convolve(x, y, then, /*adds=*/false);
  return y;
}

Tensor Winograd::added_to(const Tensor& sum, const Tensor& x) const {
  Tensor y = sum.contiguous(at::MemoryFormat::ChannelsLast);
  convolve(x, y, Activation::none, /*adds=*/true);
  return y;
}

void Winograd::convolve(const Tensor& x, const Tensor& output, Activation then, bool adds) const {
  // Enough for the matrix products to run at full speed, and few enough to stay in the cache.
  constexpr Index together = 24;
  const Blocks from(x);
  const Blocks to(output);
  const Index inputs = from.channels();
  const Index outputs = to.channels();
  in_parts(from.count(), [&](Index begin, Index end) {
    std::array<float, most_channels> zeros{};
    std::array<float, most_channels> unwanted{};
    const Tensor scratch = at::zeros(together * points * (inputs + outputs));
    auto* const factors = scratch.data_ptr<float>();
    float* const products = factors + together * points * inputs;
    const auto* const weight = weight_.const_data_ptr<float>();
    const auto* const bias = bias_.const_data_ptr<float>();
    for (Index first = begin; first < end; first += together) {
      const Index count = std::min(together, end - first);
      for (Index i = 0; i < count; ++i) {
        winograd::inputs_to_points(from.square<points_a_side>(first + i, zeros.data()),
                                   factors + i * points * inputs, inputs);
      }
      // oneDNN's kernel for small matrices packs nothing. It is compiled anew for each shape.
      for (Index point = 0; point < points; ++point) {
        at::native::cpublas::brgemm(together, outputs, inputs, points * inputs, outputs,
                                    points * outputs, /*add_C=*/false, factors + point * inputs,
                                    weight + point * inputs * outputs, products + point * outputs,
                                    /*is_vnni=*/false);
      }
      for (Index i = 0; i < count; ++i) {
        winograd::points_to_outputs(products + i * points * outputs, bias, then, adds,
                                    to.square<outputs_a_side>(first + i, unwanted.data()), outputs);
      }
    }
  });
}

Tensor Winograd::weight_gradient(const Tensor& x, const Tensor& gradient) {
  constexpr Index together = 128;
  const Blocks from(x);
  const Blocks to(gradient);
  const Tensor inputs = at::empty({together, points, from.channels()});
  const Tensor outputs = at::empty({together, points, to.channels()});
  const Tensor sums = at::zeros({points, from.channels(), to.channels()});
  for (Index first = 0; first < from.count(); first += together) {
    const Index count = std::min(together, from.count() - first);
    in_parts(count, [&](Index begin, Index end) {
      std::array<float, most_channels> zeros{};
      for (Index i = begin; i < end; ++i) {
        winograd::inputs_to_points(from.square<points_a_side>(first + i, zeros.data()),
                                   inputs.data_ptr<float>() + i * inputs.stride(0),
                                   from.channels());
        winograd::gradients_to_points(to.square<outputs_a_side>(first + i, zeros.data()),
                                      outputs.data_ptr<float>() + i * outputs.stride(0),
                                      to.channels());
      }
    });
    sums.baddbmm_(inputs.slice(0, 0, count).permute({1, 2, 0}),
                  outputs.slice(0, 0, count).transpose(0, 1));
  }
  return at::mm(taps_to_points().t(), sums.flatten(1))
      .view({3, 3, from.channels(), to.channels()})
      .permute({3, 2, 0, 1});
}

}  // namespace tessera
