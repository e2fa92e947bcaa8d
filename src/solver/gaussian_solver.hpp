#pragma once

#include <optional>

#include "factors/likelihood.hpp"
#include "operators/fourier.hpp"
#include "solver/edge_inverse.hpp"
#include "solver/quadratic.hpp"

namespace tessera {

struct Window {
  Box box;
  Box core;
  /// The part of the box that lies in the frame, if all readings there are seen and equally noisy.
  std::optional<Box> even;
  /// How far the solution at a pixel depends on the data.
  Index halo = 0;

  /// Whether the readings are even all round the core. Then the preconditioner alone solves for it,
  /// with no iteration and no wait for a GPU.
  bool is_plain() const { return even && even->contains(core.grown(halo)); }
};

struct Solution {
  Tensor x;      ///< On the window.
  Tensor model;  ///< The optics applied to it, where the data are seen.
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

  /// With any other terms, whose operators are stationary, for the change from `start`. The
  /// model returned is that of `start`, which costs nothing more. On even windows, the operators,
  /// weights and variance must be the same in every call.
  Solution solve(const Tensor& start, const std::vector<Quadratic>& terms, const GaussianData& data,
                 const Window& window) const;

 private:
  Tensor tapered(const Tensor& residual, const Window& window) const;
  Tensor data_spectrum(const Tensor& like, const Box& window) const;
  Tensor image_spectrum(const Operator& op, const Tensor& like, const Box& window) const;

  Tensor periodic_inverse(const std::vector<Quadratic>& terms, const Tensor& like,
                          const Box& window) const;
  Tensor iterate(const std::vector<Quadratic>& terms, const Tensor& residual, const Box& window,
                 Index pixels) const;
  /// The change in x if the window were periodic, from the other terms' descent and the misfit.
  Tensor one_pass(const std::vector<Quadratic>& terms, const Tensor& others, const Tensor& misfit,
                  const Box& window) const;

  /// The problem that is left on a part of a window.
  struct Patch {
    Box box;
    Tensor x;  // A view of the window's.
    std::vector<Quadratic> terms;
    Tensor residual;
  };
  /// It covers at least `around`, and has a residual only in `wrong`. The last term is the data's.
  Patch patch_of(const Tensor& x, std::vector<Quadratic> terms, const Window& window,
                 const Box& wrong, const Box& around) const;
  const EdgeInverse& edge_inverse(const Patch& strip, const Box& frame, const Margin& wrong) const;
  static bool can_mend(const std::vector<Quadratic>& terms, const Tensor& variance,
                       const Window& window);
  void mend_edges(const Tensor& x, const std::vector<Quadratic>& terms, const Window& window) const;

  OperatorPointer optics_;
  double tolerance_;
  SpectrumCache data_spectra_;
  SpectrumCache responses_;  // Of an even window: to the terms' descent, and to the misfit.
  mutable std::mutex mutex_;
  mutable std::map<const Operator*, SpectrumCache> image_spectra_;
  mutable std::map<std::array<Box, 3>, EdgeInverse> edge_inverses_;  // By all that shapes a strip.
};

}  // namespace tessera
