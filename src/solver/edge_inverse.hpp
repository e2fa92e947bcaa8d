#pragma once

#include "grid/box.hpp"
#include "solver/krylov.hpp"

namespace tessera {

/// A band along one side of a window.
struct Margin {
  Box box;
  bool is_upright;
};

/// Solves a symmetric system on a strip that acts alike all along it. Each frequency along the
/// strip is a small dense system across it, and those are inverted once.
class EdgeInverse {
 public:
  /// `system` acts on images like `like`, over `strip`, and is probed across the middle of
  /// `unknown`. Right-hand sides are zero outside `sources`.
  EdgeInverse(const LinearMap& system, const Tensor& like, const Box& strip, const Box& unknown,
              const Margin& sources);

  /// False if the matrices would be too large, or too ill-conditioned.
  bool is_usable() const { return inverses_.defined(); }
  /// Adds the solution for `right` to `x`. Both cover the strip.
  void add_solution(const Tensor& right, const Tensor& x) const;

 private:
  struct Lines {
    Index first, count;
  };

  /// A view of these lines, each of which runs along the last axis.
  Tensor lines_of(const Tensor& image, Lines lines) const;

  bool is_upright_;
  Lines unknown_;
  Lines sources_;
  Tensor inverses_;  // Sources x channels x unknown lines x frequencies.
};

}  // namespace tessera
