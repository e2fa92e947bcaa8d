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
  /// The factor on each pixel that gives the system about the diagonal of that periodic one.
  Tensor balance(const std::vector<Quadratic>& terms, const Tensor& like, const Box& box) const;
  /// Conjugate gradients, preconditioned by that inverse, with any `scale` on both its sides.
  Tensor solve(const std::vector<Quadratic>& terms, const Tensor& residual, const Box& box,
               const Goal& goal, const Tensor& scale = {}) const;

 private:
  Tensor normal_spectrum(const Operator& op, const Tensor& like, const Box& box) const;

  mutable std::mutex mutex_;
  mutable std::map<const Operator*, SpectrumCache> spectra_;
};

}  // namespace tessera
