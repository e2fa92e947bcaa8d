#pragma once

#include "calibration/mosaic.hpp"
#include "calibration/width_model.hpp"
#include "estimates/summary.hpp"

namespace tessera {

struct Calibration {
  /// Of a Summary's cues.
  WidthModel pixels;
  /// Of region_cues.
  WidthModel regions;
  /// How it was made and how well it fits, for the result.
  Json account;

  /// From the mean to the middle of each pixel's interval.
  Tensor shift(const Summary& summary) const { return pixels.weights[network_cue] * summary.tilt; }
};

/// From the deviation of each region's flux over the draws, its sum of squared half-widths where
/// flux is in doubt, and its sum of noise variances. Flux is in doubt on the region's rim and where
/// data are missing: elsewhere, a pixel's error is mostly made good by its neighbours.
inline Tensor region_cues(const Tensor& deviation, const Tensor& squared_widths,
                          const Tensor& noise_variance) {
  return at::stack({deviation, squared_widths.sqrt(), noise_variance.sqrt()});
}

/// The user's problem again, on a mosaic whose truth is known. Everything here is collective.
class Trial {
 public:
  explicit Trial(const Problem& problem);

  const Posterior& posterior() const { return posterior_; }
  /// How many draws it takes, if the image takes these.
  Index draws_for(Index draws) const;
  Plan plan() const;
  Records records() const { return {.draws = problem_.regions.has_value()}; }
  /// Tells this mosaic from others.
  Index checksum() const { return posterior_.data.checksum(); }

  /// From a finished sampling of this trial.
  Calibration calibrate(const Sampling& sampling) const;

 private:
  Posterior make_posterior() const;

  const Problem& problem_;
  std::optional<Mosaic> mosaic_;  // On the root.
  Posterior posterior_;
};

}  // namespace tessera
