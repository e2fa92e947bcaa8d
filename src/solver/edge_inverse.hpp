#pragma once

#include "solver/krylov.hpp"
#include "solver/window.hpp"

namespace tessera {

/// A band along one side of a window.
struct Margin {
  Box box;
  bool is_upright;
};

/// What a periodic solution lacks on a strip along one edge of the frame.
///
/// It leaves a residual where the true system differs from the periodic one, and that difference
/// acts alike all along the strip. So each frequency along it has one small matrix, from the
/// solution's lines on both sides of the edge to the correction.
class EdgeInverse {
 public:
  /// `system` is the true one. It acts on `strip`, and is probed across the middle of `unknown`.
  /// It differs only in `sources` from convolution with `periodic`, which covers the window.
  EdgeInverse(const LinearMap& system, const Tensor& periodic, const Box& strip, const Box& unknown,
              const Margin& sources);

  /// False if the matrices would be too large, or too ill-conditioned.
  bool is_usable() const { return matrices_.defined(); }
  /// `solution` covers the window, and the result the strip. An upright strip is taken to come
  /// after the level ones, which have mended the rows beyond the frame, so it ignores those.
  Tensor correction(const Tensor& solution, const Window& window, const Box& strip) const;

 private:
  /// Counted from the strip's first.
  struct Lines {
    Index first, count;
  };

  Lines lines_in(const Box& part, const Box& whole) const;
  /// These lines, each along the last axis. They go round the image, and are a view unless they do.
  Tensor lines_of(const Tensor& image, Lines lines) const;
  /// Channels x frequencies x lines of the response x lines of the pixel that is probed.
  Tensor probed(const LinearMap& system, const Tensor& like, Index middle) const;

  bool is_upright_;
  Lines unknown_;
  Lines read_{};
  Tensor matrices_;  // Channels x frequencies x lines read x unknown lines.
};

}  // namespace tessera
