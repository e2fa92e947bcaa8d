#pragma once

#include "operators/fourier.hpp"
#include "solver/quadratic.hpp"

namespace tessera {

/// Solves the system of a sum of quadratics among the pixels of a box. Thread-safe.
class QuadraticSolver {
 public:
  /// The spectrum of the inverse, if the box were periodic and each term's weight uniform.
  Tensor periodic_inverse(const std::vector<Quadratic>& terms, const Tensor& like,
                          const Box& box) const;
  /// Conjugate gradients, with that inverse as the preconditioner.
  Tensor solve(const std::vector<Quadratic>& terms, const Tensor& residual, const Box& box,
               double tolerance) const;

 private:
  Tensor normal_spectrum(const Operator& op, const Tensor& like, const Box& box) const;

  mutable std::mutex mutex_;
  mutable std::map<const Operator*, SpectrumCache> spectra_;
};

}  // namespace tessera
