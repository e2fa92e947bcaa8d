#pragma once

#include "solver/edge_inverse.hpp"
#include "solver/quadratic_solver.hpp"
#include "solver/window.hpp"

namespace tessera {

/// A periodic solve of an even window takes what lies beyond the frame to have readings. So it
/// leaves a residual there, and within the optics' reach. This removes it, with a solve on a strip
/// along each edge and then one in each corner. The last term is always the data's. Thread-safe.
class EdgeMender {
 public:
  /// `reach` is the optics'. The solver must outlive this.
  EdgeMender(Size reach, const QuadraticSolver& solver) : reach_(reach), solver_(solver) {}

  /// `others` are the terms but for the data's.
  static bool suits(const std::vector<Quadratic>& others, const Tensor& variance,
                    const Window& window);
  /// Mends `change`, which leads from `start` to the periodic solution. The data's term has the
  /// weight of a reading that is seen.
  void mend(const Tensor& change, const Tensor& start, const std::vector<Quadratic>& terms,
            const Window& window, double tolerance) const;

 private:
  /// The terms on a part of a window, with no weight on the readings that it lacks.
  std::vector<Quadratic> terms_on(const Box& part, std::vector<Quadratic> terms,
                                  const Window& window) const;
  /// `like` covers the window.
  const EdgeInverse& inverse_for(const Box& strip, const Margin& wrong, const Tensor& like,
                                 const std::vector<Quadratic>& terms, const Window& window) const;

  Size reach_;
  const QuadraticSolver& solver_;
  mutable std::mutex mutex_;
  mutable std::map<std::array<Box, 4>, EdgeInverse> inverses_;  // By all that shapes one.
};

}  // namespace tessera
