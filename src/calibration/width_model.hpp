#pragma once

#include "base/tensor.hpp"

namespace tessera {

/// Half the width of an interval, as a sum of cues with positive weights.
struct WidthModel {
  std::vector<double> weights;

  /// Quantile regression: intervals that hold `level` of these errors, and that keep doing so as
  /// each cue grows. `cues` is cues x samples, and `errors` has no signs. Samples of more
  /// `importance` have more say in the mix of cues.
  static WidthModel fit(const Tensor& cues, const Tensor& errors, const Tensor& importance,
                        double level);

  /// `cues` has one or more axes after the first. Cues that it lacks count as 0.
  Tensor operator()(const Tensor& cues) const;
};

/// The half-width, in deviations, of a Gaussian's central interval.
inline double normal_quantile(double level) {
  return scalar(at::special_ndtri(at::scalar_tensor((1 + level) / 2, at::kDouble)));
}

}  // namespace tessera
