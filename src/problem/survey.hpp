#pragma once

#include "factors/posterior.hpp"

namespace tessera {

/// What the defaults need to know of the whole image, in its own units. It is the same on any
/// number of ranks, and its size does not grow with the image's.
struct Survey {
  /// Collective. Refuses a channel with no data.
  Survey(const Posterior& posterior, const std::string& name);

  /// Blocks of the data and of any noise map, spread evenly over the image: blocks x channels x
  /// rows x columns, in float64. On the root only.
  Tensor blocks;
  Tensor deviations;
  /// For each channel: the least reading, and the range of the means of 2 x 2 readings.
  std::vector<double> least, low, high;
  /// The greatest distance from a lost pixel to data, in input pixels.
  Index deepest_hole = 0;
};

}  // namespace tessera
