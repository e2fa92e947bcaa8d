#pragma once

#include <deque>

#include "estimates/regions.hpp"
#include "estimates/trace.hpp"
#include "sampler/kernel.hpp"

namespace tessera {

/// What to keep of the draws, beyond their mean and variance.
struct Records {
  bool draws = false;
  const Regions* regions = nullptr;
  /// Where the Monte Carlo error is measured.
  Box output;
};

/// A kernel run on its schedule, and all that is kept from it. Everything here is collective.
class Sampling {
 public:
  struct Counters {
    Index draws = 0;  ///< Of all chains together.
    Index sweep = 0;  ///< Of the chains, or of the cycles in progress.
    Index active_layers = 0;
  };

  /// Cycles run `layers` at a time, which changes no result. With 0, a number is chosen.
  Sampling(const Posterior& posterior, Plan plan, Records records, Index layers = 0);
  static Index layers_for(const Plan& plan, const Tiling& tiling);

  bool finished() const { return counters_.draws >= plan_.draws * plan_.chains; }
  /// Plans fewer draws.
  void stop_at(Index draws) { plan_.draws = std::min(plan_.draws, draws); }
  /// The root mean square error of the mean of independent draws, in the input's units.
  double mc_error() const;
  /// Plans no more, if the Monte Carlo error is as small as the plan asks.
  void stop_if_precise();
  /// The share of the work that is done.
  double done() const;
  /// One sweep of every chain, or of every cycle in progress.
  void advance();
  /// Times sweeps on a few tiles, and predicts the seconds that the rest will take. The state is
  /// useless afterwards.
  double rehearse();
  /// Unless a cycle is in progress, whose state it may hold.
  void release_scratch() {
    if (plan_.is_chain() || counters_.sweep == 0) kernel_->release_scratch();
  }

  const Posterior& posterior() const { return posterior_; }
  const Plan& plan() const { return plan_; }
  const Layout& layout() const { return layout_; }
  const Counters& counters() const { return counters_; }
  const Field& mean() const { return mean_; }
  /// The sum of squared deviations from the mean.
  const Field& scatter() const { return scatter_; }
  const std::deque<Field>& draws() const { return draws_; }
  /// These two are on the root only. Fluxes are draws x regions x channels, flattened.
  const Trace& trace() const { return trace_; }
  const std::vector<double>& fluxes() const { return fluxes_; }

  /// With the counters, these are all that a checkpoint needs.
  State fields();
  std::map<std::string, std::vector<double>*> tables() {
    return {{"trace", &trace_.values()}, {"fluxes", &fluxes_}};
  }
  /// Makes room for the fields and tables of a run that had come this far.
  void resume_at(const Counters& counters);

 private:
  Sweep next_sweep();
  /// `count` includes this draw.
  void add_to_moments(const Tile& tile, const Tensor& draw, Index count);
  void record_draws();

  const Posterior& posterior_;
  Plan plan_;
  Records records_;
  Layout layout_;
  std::unique_ptr<Kernel> kernel_;
  std::vector<bool> has_data_;
  Counters counters_;
  Field mean_;
  Field scatter_;
  std::vector<Windows> layers_;  // Each layer of the kernel's image, under the tiles of the mean.
  std::deque<Field> draws_;
  Trace trace_;
  std::vector<double> fluxes_;
};
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Sampling::Counters, draws, sweep, active_layers)

}  // namespace tessera
