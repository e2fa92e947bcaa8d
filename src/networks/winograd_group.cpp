#include "networks/winograd_group.hpp"

#include <ATen/native/CPUBlas.h>

namespace tessera::winograd {
namespace {

constexpr Index pixels_in_a_block = Index{outputs_a_side} * outputs_a_side;
/// oneDNN compiles a product for each shape, so blocks are counted in multiples of this.
constexpr Index blocks_in_a_step = 6;

template <int side>
Lines<side> spaced(float* first, Index spacing, Index run_step = 0) {
  Lines<side> lines{.run_step = run_step};
  for (int i = 0; i < side; ++i) lines.starts[i] = first + i * spacing;
  return lines;
}

/// oneDNN's kernel for small matrices, which packs nothing.
void multiply(const float* values, const float* weight, float* products, Index rows, Index inputs,
              Index outputs) {
  at::native::cpublas::brgemm(rows, outputs, inputs, inputs, outputs, outputs, /*add_C=*/false,
                              values, weight, products, /*is_vnni=*/false);
}

}  // namespace

Images::Images(const Tensor& batch)
    : batch_(batch.contiguous(at::MemoryFormat::ChannelsLast)),
      values_(batch_.data_ptr<float>()),
      channels_(batch.size(1)),
      rows_(batch.size(2)),
      cols_(batch.size(3)),
      down_(ceil_div(rows_, outputs_a_side)),
      across_(ceil_div(cols_, outputs_a_side)) {}

std::vector<Images::Strip> Images::strips(Index first_block, Index last_block) const {
  std::vector<Strip> strips;
  for (Index block = first_block; block < last_block; block += strips.back().blocks) {
    strips.push_back({.image = block / (down_ * across_),
                      .top = block / across_ % down_ * outputs_a_side,
                      .left = block % across_ * outputs_a_side,
                      .blocks = std::min(across_ - block % across_, last_block - block),
                      .slot = block - first_block});
  }
  return strips;
}

Group::Group(Index capacity, Index most_channels)
    : capacity_(capacity),
      // An odd number of cache lines, so that points do not compete for the same ones.
      point_step_(round_up(round_up(capacity, blocks_in_a_step) * most_channels, 32) + 16),
      memory_(at::zeros((1 + 2 * points + points_a_side) * point_step_)),
      values_(memory_.data_ptr<float>()) {}

template <int side>
void Group::load(const Images& images, Index first) {
  constexpr Index margin = (side - outputs_a_side) / 2;
  const Index blocks = std::min(capacity_, images.blocks() - first);
  strips_ = images.strips(first, first + blocks);
  count_ = round_up(blocks, blocks_in_a_step);
  channels_ = images.channels();
  for (const auto& [image, top, left, length, slot] : strips_) {
    const Index right = left + length * outputs_a_side;
    const Index first_col = std::max<Index>(0, left - margin);
    const Index width = (right - left + 2 * margin) * channels_;
    const Index before = (first_col - left + margin) * channels_;
    const Index inside = (std::min(images.cols(), right + margin) - first_col) * channels_;
    Lines<side> rows;
    for (Index row = top - margin; float*& start : rows.starts) {
      start = row >= 0 && row < images.rows() ? images.pixel(image, row, first_col) : zeros();
      ++row;
    }
    to_points(rows, spaced<points_a_side>(spare() + before, width), {inside});
    for (Index row = 0; row < points_a_side; ++row) {
      float* const halfway = spare() + row * width;
      std::fill_n(halfway, before, 0);
      std::fill(halfway + before + inside, halfway + width, 0);
      to_points(spaced<side>(halfway, channels_, outputs_a_side * channels_),
                spaced<points_a_side>(point(row * points_a_side) + slot * channels_, point_step_,
                                      channels_),
                {channels_, length});
    }
  }
}
template void Group::load<points_a_side>(const Images&, Index);
template void Group::load<outputs_a_side>(const Images&, Index);

Tensor Group::at_points() const {
  const Index blocks = strips_.back().slot + strips_.back().blocks;
  return memory_.as_strided({points, blocks, channels_}, {point_step_, channels_, 1}, point_step_);
}

void Group::convolve(const Tensor& weight) {
  const Index inputs = std::exchange(channels_, weight.size(2));
  const auto* const weights = weight.const_data_ptr<float>();
  for (Index i = 0; i < points; ++i)
    multiply(point(i), weights + i * inputs * channels_, point(i - 1), count_, inputs, channels_);

  const Index down = points_a_side * point_step_;
  for (Index col = 0; col < points_a_side; ++col) {
    to_outputs(spaced<points_a_side>(point(col - 1), down),
               spaced<outputs_a_side>(point(col - 1), down), {count_ * channels_});
  }
  pixels_ = spare();
  for (Index row = 0; row < outputs_a_side; ++row) {
    to_outputs(
        spaced<points_a_side>(point(-1) + row * down, point_step_, channels_),
        spaced<outputs_a_side>(pixels_ + row * row_length(), channels_, outputs_a_side * channels_),
        {channels_, count_});
  }
}

void Group::add_bias(const Tensor& bias) {
  for (Index row = 0; row < outputs_a_side; ++row) {
    float* const values = pixels_ + row * row_length();
    add(values, bias.const_data_ptr<float>(), values, row_length());
  }
}

void Group::activate(Activation activation) {
  winograd::activate(pixels_, outputs_a_side * row_length(), activation);
}

void Group::mix(const Tensor& weight) {
  const Index inputs = std::exchange(channels_, weight.size(1));
  multiply(std::exchange(pixels_, point(0)), weight.const_data_ptr<float>(), point(0),
           count_ * pixels_in_a_block, inputs, channels_);
}

void Group::store(const Images& to, const Images* base) const {
  for (const auto& [image, top, left, length, slot] : strips_) {
    const Index width = std::min(length * outputs_a_side, to.cols() - left) * channels_;
    for (Index row = top; row < std::min(top + outputs_a_side, to.rows()); ++row) {
      add(pixels_ + (row - top) * row_length() + slot * outputs_a_side * channels_,
          base != nullptr ? base->pixel(image, row, left) : zeros(), to.pixel(image, row, left),
          width);
    }
  }
}

}  // namespace tessera::winograd
