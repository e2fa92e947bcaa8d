#pragma once

#include "base/tensor.hpp"
#include "networks/winograd_lines.hpp"

namespace tessera::winograd {

/// A batch of images with channels last, cut into blocks of 4 x 4 pixels.
class Images {
 public:
  /// Neighbouring blocks in a row. In their group, they are numbered from `slot`.
  struct Strip {
    Index image, top, left, blocks, slot;
  };

  explicit Images(const Tensor& batch);

  const Tensor& tensor() const { return batch_; }
  Index channels() const { return channels_; }
  Index rows() const { return rows_; }
  Index cols() const { return cols_; }
  Index blocks() const { return batch_.size(0) * down_ * across_; }
  std::vector<Strip> strips(Index first_block, Index last_block) const;
  float* pixel(Index image, Index row, Index col) const {
    return values_ + ((image * rows_ + row) * cols_ + col) * channels_;
  }

 private:
  Tensor batch_;
  float* values_;
  Index channels_, rows_, cols_, down_, across_;
};

/// A few blocks on their way through a convolution. They stay in the cache from start to end.
class Group {
 public:
  Group(Index capacity, Index most_channels);

  /// Takes the blocks from `first` on to points. Squares of 6 are inputs, and of 4, gradients.
  template <int side>
  void load(const Images& images, Index first);
  /// Points x blocks x channels.
  Tensor at_points() const;
  /// Multiplies by points x inputs x outputs, and goes back to pixels.
  void convolve(const Tensor& weight);

  /// `bias` has a value for each channel of each pixel of a row of the group.
  void add_bias(const Tensor& bias);
  void activate(Activation activation);
  /// Multiplies each pixel by inputs x outputs.
  void mix(const Tensor& weight);
  /// Gives `to` these pixels, plus those of `base` if there is one.
  void store(const Images& to, const Images* base) const;

 private:
  /// From -1, as products go one place before their factors.
  float* point(Index number) const { return values_ + (1 + number) * point_step_; }
  float* spare() const { return point(points); }
  float* zeros() const { return point(Index{2} * points); }
  Index row_length() const { return count_ * outputs_a_side * channels_; }

  Index capacity_;
  Index point_step_;
  Tensor memory_;
  float* values_;
  float* pixels_ = nullptr;  // 4 rows x (4 x blocks) x channels.
  std::vector<Images::Strip> strips_;
  Index count_ = 0;
  Index channels_ = 0;
};

}  // namespace tessera::winograd
