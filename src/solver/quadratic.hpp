#pragma once

#include "operators/operator.hpp"
#include "solver/krylov.hpp"

namespace tessera {

/// weight / 2 * |D x - target|^2.
struct Quadratic {
  const Operator* op;
  Tensor weight;
  Tensor target;
};

inline Tensor channel_mean(const Tensor& values) { return values.mean({1, 2}, /*keepdim=*/true); }
inline bool is_uniform(const Tensor& values) { return values.size(1) * values.size(2) == 1; }

/// Minus the gradient of the terms' sum at x.
Tensor descent(const std::vector<Quadratic>& terms, const Tensor& x, const Box& box);
/// The second derivative of their sum. The terms must outlive it.
LinearMap system_of(const std::vector<Quadratic>& terms, const Box& box);

}  // namespace tessera
