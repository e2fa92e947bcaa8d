#pragma once

#include <gtest/gtest.h>

#include "grid/noise.hpp"
#include "parallel/machine.hpp"

namespace tessera {

/// All ranks of the test, and a GPU if there is one.
const Machine& machine();

inline Tensor random_image(Index channels, const Box& box, Index seed) {
  return (NoiseKey(99) / seed).normal(channels, box, machine().device());
}

inline double largest_difference(const Tensor& a, const Tensor& b) {
  return scalar((a.to(at::kCPU, at::kDouble) - b.to(at::kCPU, at::kDouble)).abs().max());
}

}  // namespace tessera
