#pragma once

#include "estimates/summary.hpp"
#include "parallel/exact_sums.hpp"

namespace tessera {

/// Judges the fit from the summaries of all tiles.
class FitCheck {
 public:
  explicit FitCheck(const Box& output) : output_(output) {}

  /// Thread-safe.
  void add(const Box& core, const Summary& summary, const Tensor& half_width);
  /// Collective.
  Json figures(const Comm& comm) const;

 private:
  struct Worst {
    double chi_squared = 0;
    Index place = 0;
  };

  Box output_;
  ExactSums sums_{5};
  std::mutex mutex_;
  Worst worst_;
};

/// Root only. Effective sample size, R-hat and drift, from the trace.
Json chain_figures(const Sampling& sampling);
/// In a few plain sentences, from the figures of both.
std::vector<std::string> verdict(const Json& figures, const Plan& plan);

}  // namespace tessera
