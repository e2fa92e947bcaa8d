#pragma once

#include "factors/likelihood.hpp"
#include "operators/fourier.hpp"
#include "operators/operator.hpp"

namespace tessera {

struct Window {
  Box box;
  Box core;
  /// All usable readings are there and equally noisy, and the core is far from every edge. Then the
  /// preconditioner alone solves for the core, with no iteration and no wait for a GPU.
  bool is_plain = false;
};

struct Solution {
  Tensor x;      ///< On the window.
  Tensor model;  ///< The optics applied to it, where the data are seen.
};

/// weight / 2 * |D x - target|^2.
struct Quadratic {
  const Operator* op;
  Tensor weight;
  Tensor target;
};

/// Minimises the data's misfit plus other quadratics on one window. With noise added to every
/// target, the minimum is a draw from their Gaussian. Thread-safe.
class GaussianSolver {
 public:
  /// Iteration stops at an error of about `tolerance` deviations for each pixel.
  GaussianSolver(OperatorPointer optics, double tolerance)
      : optics_(std::move(optics)), tolerance_(tolerance) {}

  /// With the one other term |x - centre|^2 / 2 rho^2. This is solved among the data, where binning
  /// and lost pixels make the system smaller and the frame's edge costs few iterations.
  Solution solve_near(const Tensor& centre, const Tensor& rho, const GaussianData& data,
                      const Window& window) const;

  /// With any other terms, whose operators are stationary, for the change from `start`.
  Solution solve(const Tensor& start, std::vector<Quadratic> terms, const GaussianData& data,
                 const Window& window) const;

 private:
  Tensor tapered(const Tensor& residual, const Window& window) const;
  Tensor data_spectrum(const Tensor& like, const Box& window) const;
  Tensor image_spectrum(const Operator& op, const Tensor& like, const Box& window) const;

  OperatorPointer optics_;
  double tolerance_;
  SpectrumCache data_spectra_;
  mutable std::mutex mutex_;
  mutable std::map<const Operator*, SpectrumCache> image_spectra_;
};

}  // namespace tessera
