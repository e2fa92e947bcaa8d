#pragma once

#include "estimates/sampling.hpp"
#include "networks/error_network.hpp"

namespace tessera {

enum Flag : std::uint8_t { lost = 1, saturated = 2, far_from_data = 4, outside_footprint = 8 };

/// What the draws say about one tile's core, in the sampler's units and on its grid.
struct Summary {
  Tensor data;  ///< NaN where lost, like the residual.
  Tensor mean;
  Tensor deviation;
  Tensor residual;
  Tensor chi_squared;
  Tensor flags;
  /// Things that the mean's error may be in proportion to: cues x channels x rows x columns. Only
  /// for calibration.
  Tensor cues;
  /// The network's cue is this much larger above the mean, and this much smaller below it.
  Tensor tilt;
};

/// Collective to construct. Thread-safe.
class Summariser {
 public:
  Summariser(const Sampling& sampling, bool with_cues);

  Summary operator()(const Tile& tile) const;

 private:
  const Posterior& posterior_;
  Index draws_;
  ReadingWindows readings_;
  Windows mean_;
  Windows scatter_;
  std::optional<ErrorNetwork> errors_;  // If there are cues.
};

/// How many cues there are, and how many more where the data have holes.
inline constexpr Index plain_cues = 11;
inline constexpr Index hole_cues = 6;
/// Which of them is the local noise deviation, and which the error that the network foretells.
inline constexpr Index noise_cue = 7;
inline constexpr Index network_cue = 10;

}  // namespace tessera
