#pragma once

#include "base/tensor.hpp"

// Small image filters on the last two axes. Edges repeat the outermost pixel.
namespace tessera {

/// The mean over a square of side 2 * radius + 1.
Tensor box_mean(const Tensor& image, Index radius);
/// The maximum over a square of side 2 * radius + 1.
Tensor box_max(const Tensor& image, Index radius);
inline Tensor box_min(const Tensor& image, Index radius) { return -box_max(-image, radius); }
/// Close to a Gaussian blur; reaches 2 * radius.
inline Tensor smooth(const Tensor& image, Index radius) {
  return box_mean(box_mean(image, radius), radius);
}

/// A mean over about `radius` pixels each way, computed on a coarser grid.
Tensor wide_mean(const Tensor& image, Index radius);

/// Means of factor x factor blocks. Blocks at the far edges may be partial.
Tensor shrink(const Tensor& image, Index factor);
/// Likewise, of the pixels that are not NaN.
Tensor shrink_seen(const Tensor& image, Index factor);
/// Repeats each pixel factor x factor times.
Tensor repeat_pixels(const Tensor& image, Index factor);
/// Bilinear enlargement, the counterpart of shrink.
Tensor enlarge(const Tensor& image, Index factor);

/// Replaces NaN by nearby values, from coarse to fine, or by `fallback` where there are none.
Tensor fill_holes(const Tensor& image, double fallback);

/// Pixels to the nearest one that is `seen`, counting diagonal steps as 1. Exact up to 4, then good
/// to 4 pixels, and at most `farthest_distance`.
Tensor distance_to(const Tensor& seen);
inline constexpr Index farthest_distance = 64;

/// Squared length of the central-difference gradient.
Tensor gradient_energy(const Tensor& image);

/// 1 channel from 3 by luminance, or 3 from 1 by repetition.
Tensor with_channels(const Tensor& image, Index channels);

/// One of the eight symmetries of the square, numbered 0 to 7, and its inverse.
Tensor turn(const Tensor& image, Index symmetry);
Tensor turn_back(const Tensor& image, Index symmetry);

/// The value below which `share` of the finite values lie; NaN if there are none.
double finite_quantile(const Tensor& values, double share);

}  // namespace tessera
