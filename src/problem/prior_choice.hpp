#pragma once

#include "factors/posterior.hpp"
#include "problem/survey.hpp"

namespace tessera {

/// The value of --prior.
struct PriorChoice {
  explicit PriorChoice(const std::string& text);

  PriorKind kind = PriorKind::network;
  /// In the input's units.
  std::optional<double> weight;
};

/// Collective. Whether three channels share their detail, as those of a colour picture do.
bool looks_like_colour(const Comm& comm, const Survey& survey, const std::vector<double>& noise);

/// Collective. Total variation or Gaussian smoothness. A weight that is not given is the one at
/// which the prior would show as much contrast through these optics as the data do.
Prior make_gradient_prior(const PriorChoice& choice, const Posterior& posterior,
                          const Survey& survey);

}  // namespace tessera
