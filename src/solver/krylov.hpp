#pragma once

#include <functional>

#include "base/tensor.hpp"

namespace tessera {

/// A symmetric, positive map. It must return new memory.
using LinearMap = std::function<Tensor(const Tensor&)>;

/// Solves A x = b by PETSc's conjugate gradients, on tensors of any device. It stops when the
/// residual's norm under the preconditioner is at most `tolerance`. Thread-safe.
Tensor conjugate_gradients(const LinearMap& a, const LinearMap& preconditioner, const Tensor& b,
                           double tolerance, Index most_iterations = 1000);

}  // namespace tessera
