#pragma once

#include "problem/problem.hpp"

namespace tessera {

/// A mosaic aims at this much less area than the image.
inline constexpr Index image_over_mosaic = 6;

/// Clean patches that resemble the input, side by side, with the input's own gaps and noise map.
/// All is in the sampler's units.
struct Mosaic {
  /// Root only. `references` run from about 0 to 1, and synthetic scenes compete with them unless
  /// they are the user's own.
  Mosaic(const Problem& problem, const std::vector<Tensor>& references);

  Tensor truth;
  /// On the data's grid.
  Tensor seen;
  Tensor deviation;
  /// Rows x columns: false beside the joins, which no real image has.
  Tensor scored;
  Index patches = 0;
  Index synthetic_patches = 0;  ///< Those of them that are of stars or cells.
};

}  // namespace tessera
