#pragma once

#include <optional>

#include "base/tensor.hpp"

namespace tessera {

/// White noise whose variance is `variance + slope * (level - from_level)` above `from_level`.
struct NoiseEstimate {
  double variance = 0;
  double slope = 0;
  double from_level = 0;

  double at(double level) const { return variance + slope * std::max(0.0, level - from_level); }
};

/// From blocks x rows x columns of one channel, in float64, with NaN where pixels are lost. Nothing
/// if there are too few pixels.
std::optional<NoiseEstimate> estimate_noise(const Tensor& blocks);

}  // namespace tessera
