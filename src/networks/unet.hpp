#pragma once

#include <array>

#include "grid/noise.hpp"
#include "networks/layers.hpp"

namespace tessera {

/// Three levels of residual blocks, with no bias, normalisation or attention.
class UNet {
 public:
  struct Shape {
    Index inputs;
    std::array<Index, 3> widths;
    Index outputs;
  };

  /// Where training starts.
  static Weights random_weights(const Shape& shape, NoiseKey key);
  explicit UNet(Parameters& parameters);

  Index outputs() const { return tail_.outputs(); }
  /// From and to a batch in float32, whose sides are multiples of 4.
  Tensor operator()(const Tensor& batch) const;

 private:
  struct Level {
    Level(Parameters& parameters, const std::string& name);

    ResidualBlock encode;
    Conv down;
    Conv up;
    ResidualBlock decode;
  };

  Tensor from_level(const Tensor& x, std::size_t depth) const;

  Backend backend_;
  Conv head_;
  std::vector<Level> levels_;
  std::vector<ResidualBlock> bottom_;
  Conv tail_;
};

}  // namespace tessera
