#pragma once

#include <functional>

#include "base/tensor.hpp"

namespace tessera {

/// A symmetric, positive map. It must return new memory.
using LinearMap = std::function<Tensor(const Tensor&)>;

/// When to stop iterating.
struct Goal {
  /// For the residual's norm under the preconditioner.
  double tolerance = 0;
  Index most_iterations = 1000;
  /// If not, it is an error to end far from the solution.
  bool may_fall_short = false;
};

/// Solves A x = b by PETSc's conjugate gradients, on tensors of any device. Thread-safe.
Tensor conjugate_gradients(const LinearMap& a, const LinearMap& preconditioner, const Tensor& b,
                           const Goal& goal);

}  // namespace tessera
