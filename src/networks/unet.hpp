#pragma once

#include <array>

#include "grid/noise.hpp"
#include "networks/layers.hpp"

namespace tessera {

/// Three levels of residual blocks, with no bias, normalisation or attention. The weights say how
/// many blocks there are, and how wide.
class UNet {
 public:
  struct Shape {
    Index inputs;
    std::array<Index, 3> widths;
    Index outputs;
    /// In each level before and after the next, and in the last.
    Index encoding_blocks, decoding_blocks, bottom_blocks;
    /// A block's first kernel is 3 x 3, and this is the side of its second.
    Index closing_kernel;
  };

  /// Where training starts.
  static Weights random_weights(const Shape& shape, NoiseKey key);
  UNet(Parameters& parameters, Activation activation);

  Index outputs() const { return tail_.outputs(); }
  /// How far from an output the inputs that it depends on may be.
  Index reach() const;
  /// From and to a batch in float32, whose sides are multiples of 4.
  Tensor operator()(const Tensor& batch) const;

 private:
  struct Level {
    Level(Parameters& parameters, Activation activation, const std::string& name);

    ResidualBlocks encode;
    Conv down;
    Conv up;
    ResidualBlocks decode;
  };

  Tensor from_level(const Tensor& x, std::size_t depth) const;

  Backend backend_;
  Conv head_;
  std::vector<Level> levels_;
  ResidualBlocks bottom_;
  Conv tail_;
};

}  // namespace tessera
