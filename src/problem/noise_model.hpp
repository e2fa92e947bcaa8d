#pragma once

#include "base/reporter.hpp"
#include "factors/posterior.hpp"
#include "problem/survey.hpp"
#include "tessera/extensions.hpp"
#include "tessera/options.hpp"

namespace tessera {

/// The noise, in the input's units.
struct NoiseModel {
  /// "given", "map", "photons", "header", "estimated" or "custom".
  std::string source;
  NoiseLaw law;
  /// For each channel: the median reading, the mean one, and the deviation at the median.
  std::vector<double> median, mean, deviation;
  /// Whether, over much of the image, it is well above or below that.
  bool is_uneven = false;
};
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(NoiseLaw, floor, slope, knee)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(NoiseModel, source, law, median, mean, deviation, is_uneven)

/// Collective. From the options, the header's `metadata` or the data, in that order.
NoiseModel find_noise(const Comm& comm, const Survey& survey, const Options& options,
                      const Json& metadata, const CustomLikelihood* custom,
                      const Reporter& reporter);

/// Collective. A map of the final rho that is `typical` where the noise is typical, and elsewhere
/// follows it.
Field rho_following_noise(const Posterior& posterior, const std::vector<double>& typical);

/// Sets the posterior's likelihood, typical noise and saturation, in its units.
void set_likelihood(Posterior& posterior, const NoiseModel& noise, const Survey& survey,
                    const Options& options);

}  // namespace tessera
