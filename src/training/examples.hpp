#pragma once

#include "grid/noise.hpp"

namespace tessera {

/// Clean patches, each with the noise deviation to train it at. Both are channels x side x side,
/// with one channel of level, after any batch axis.
struct Example {
  Tensor clean;
  Tensor level;
};

Tensor random_crop(const Tensor& image, Index side, Dice& dice);

/// Makes training examples from images, whose values run from about 0 to 1, and synthetic scenes.
struct ExampleMaker {
  std::vector<Tensor> images;
  Index channels = 1;
  Index side = 64;
  double synthetic_share = 0;

  Example operator()(NoiseKey key) const;
};

}  // namespace tessera
