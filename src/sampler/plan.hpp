#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "base/numbers.hpp"
#include "sampler/annealing.hpp"

namespace tessera {

enum class Method : std::uint8_t { cycles, pnp_sgs, sgs, spa, ula, mala, myula, admm };
inline constexpr std::array method_names{"cycles", "pnp-sgs", "sgs",   "spa",
                                         "ula",    "mala",    "myula", "admm"};
inline const char* name_of(Method method) {
  return method_names.at(static_cast<std::size_t>(method));
}

/// How far a chain's x-step may be from an exact draw, in deviations.
inline constexpr double chain_tolerance = 0.003;

/// One sweep's place in the schedule.
struct Step {
  /// Counts the sweeps of this cycle or chain.
  Index sweep = 0;
  /// How far rho has fallen, from 0 to 1, in this sweep and in the next.
  double cooled = 1;
  double cooled_next = 1;
  bool is_burn_in = false;
  bool gives_draw = false;
};

/// How to sample, with nothing left automatic. Lengths are in the sampler's units.
struct Plan {
  Method method = Method::cycles;
  /// Whether z-steps call a denoiser, and rho anneals. Then the draws are of z, and otherwise of x.
  bool denoises = true;
  std::uint64_t seed = 0;
  /// For each chain.
  Index draws = 8;
  /// Cycles stop sooner if the mean's Monte Carlo error, in the input's units, is at most this.
  double mc_error = 0;
  Index chains = 1;
  /// Of a cycle or an optimisation; for a chain, of each annealing.
  Index sweeps = 1;
  Index burn_in = 0;
  Index thin = 1;
  /// A chain anneals again after this many sweeps; never if 0.
  Index reanneal = 0;
  /// Network calls in a z-step whose draw is kept, or in any z-step of a chain.
  Index reverse_steps = 1;
  bool wavelet_start = false;
  bool early_stop = false;

  Annealing annealing = cautious_draws;
  double first_rho = 0;
  /// For each channel. Zeros mean that a Gaussian prior is not split.
  std::vector<double> rho;
  /// Of the tie to a lower bound, where the prior has an energy.
  std::vector<double> bound_rho;
  /// Whether that tie narrows toward the bound.
  bool bound_tapers = false;
  Index halo = 0;

  /// Whether draws follow one another. If not, each starts afresh.
  bool is_chain() const { return method != Method::cycles && method != Method::admm; }
  bool is_langevin() const {
    return method == Method::ula || method == Method::mala || method == Method::myula;
  }

  Step step(Index sweep) const;
  /// Those of the exact step once a chain has cooled.
  Gains gains(double cooled) const;
  /// The factor on bound_rho. A tapering tie starts loose, so that stars gather during burn-in.
  double bound_slack(const Step& step) const;
  /// The rungs of a z-step's reverse diffusion, and how many of them it takes.
  Index rungs(const Step& step) const {
    return step.gives_draw || (is_chain() && step.cooled == 1) ? reverse_steps : 1;
  }
  Index calls(const Step& step) const {
    return early_stop && step.is_burn_in ? ceil_div(rungs(step), 2) : rungs(step);
  }
  /// The calls of the whole run.
  Index calls() const;
  /// The sweeps that a chain needs for all its draws, or a cycle for its one.
  Index length() const;
};

}  // namespace tessera
