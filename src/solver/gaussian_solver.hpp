#pragma once

#include "factors/likelihood.hpp"
#include "solver/edge_mender.hpp"

namespace tessera {

struct Solution {
  Tensor x;      ///< On the window.
  Tensor model;  ///< The optics applied to it, where the data are seen.
};

struct Move {
  Tensor change;  ///< From a start to the solution.
  Tensor model;   ///< The optics applied to the start, which costs nothing more.
};

/// Minimises the data's misfit plus other quadratics on one window. With noise added to every
/// target, the minimum is a draw from their Gaussian. Thread-safe.
class GaussianSolver {
 public:
  /// Iteration stops at an error of about `tolerance` deviations for each pixel.
  GaussianSolver(OperatorPointer optics, double tolerance)
      : optics_(std::move(optics)),
        tolerance_(tolerance),
        mender_(optics_->reach(), among_pixels_) {}

  /// With the one other term |x - centre|^2 / 2 rho^2. This is solved among the data, where binning
  /// and lost pixels make the system smaller and the frame's edge costs few iterations.
  Solution solve_near(const Tensor& centre, const Tensor& rho, const GaussianData& data,
                      const Window& window) const;

  /// With any other terms, whose operators are stationary. On even windows, the operators,
  /// uniform weights and variance must be the same in every call. A rough solve gives up early.
  Move solve(const Tensor& start, const std::vector<Quadratic>& terms, const GaussianData& data,
             const Window& window, bool is_rough = false) const;

 private:
  Tensor tapered(const Tensor& residual, const Window& window) const;
  Tensor data_spectrum(const Tensor& like, const Box& window) const;
  double tolerance_for(const Tensor& unknowns) const;
  /// The change in x if the window were periodic, from the other terms' descent and the misfit.
  Tensor one_pass(const std::vector<Quadratic>& terms, const Tensor& others, const Tensor& misfit,
                  const Box& window) const;

  OperatorPointer optics_;
  double tolerance_;
  SpectrumCache data_spectra_;
  SpectrumCache responses_;  // Of an even window: to the terms' descent, and to the misfit.
  QuadraticSolver among_pixels_;
  EdgeMender mender_;
};

}  // namespace tessera
