#pragma once

#include <cstdint>
#include <string_view>

#include "grid/box.hpp"

namespace tessera {

/// Names a stream of random numbers. A value depends only on its key, channel and global pixel, so
/// overlapping windows see the same noise and a checkpoint needs no generator state.
class NoiseKey {
 public:
  explicit NoiseKey(std::uint64_t seed) : key_(seed) {}

  /// An independent stream, such as `key / draw / sweep / "data"`.
  NoiseKey operator/(Index part) const;
  NoiseKey operator/(std::string_view part) const;

  Tensor normal(Index channels, const Box& box, at::Device device) const;
  Tensor uniform(Index channels, const Box& box, at::Device device) const;
  /// With the channels and device of `image`, which covers `box`, maybe on a coarser grid.
  Tensor normal_like(const Tensor& image, const Box& box) const;
  Tensor uniform_like(const Tensor& image, const Box& box) const;
  Tensor poisson(const Tensor& mean, const Box& box) const;

  std::uint64_t bits() const { return key_; }

 private:
  std::uint64_t key_;
};

/// Single random numbers, in sequence.
class Dice {
 public:
  explicit Dice(NoiseKey key) : key_(key) {}

  NoiseKey key() { return key_ / rolls_++; }
  double uniform(double low = 0, double high = 1);
  double log_uniform(double low, double high) { return geometric(low, high, uniform()); }
  double normal();
  bool chance(double probability) { return uniform() < probability; }
  Index below(Index count) { return static_cast<Index>(key().bits() % count); }
  /// The floor or the ceiling of `mean`, with that expectation.
  Index about(double mean) { return static_cast<Index>(mean + uniform()); }
  Index poisson(double mean);

 private:
  NoiseKey key_;
  Index rolls_ = 0;
};

}  // namespace tessera
