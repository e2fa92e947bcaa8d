#include "sampler/plan.hpp"

#include <algorithm>

namespace tessera {

Step Plan::step(Index sweep) const {
  const auto cooled = [&](Index done) {
    return sweeps > 1 ? annealing.cooled(std::min(1.0, ratio(done, sweeps - 1))) : 1;
  };
  if (!is_chain()) return {sweep, cooled(sweep), cooled(sweep + 1), false, sweep + 1 == sweeps};
  if (sweep < burn_in) return {sweep, cooled(sweep), cooled(sweep + 1), true, false};

  // After burn-in come `reanneal` sweeps at the final rho, then an annealing, and so on.
  Index settled = sweep - burn_in;
  if (reanneal > 0) {
    const Index annealed = settled % (reanneal + sweeps) - reanneal;
    if (annealed >= 0) return {sweep, cooled(annealed), cooled(annealed + 1), true, false};
    settled -= settled / (reanneal + sweeps) * sweeps;
  }
  return {sweep, 1, 1, false, (settled + 1) % thin == 0};
}

Gains Plan::gains(double cooled) const {
  if (is_chain() && cooled == 1) return {};
  return annealing.at(std::pow(first_rho / std::ranges::min(rho), 1 - cooled));
}

double Plan::bound_slack(const Step& step) const {
  constexpr double at_first = 50;
  constexpr double share_of_burn_in = 0.7;
  if (!bound_tapers || !step.is_burn_in) return 1;
  return std::pow(at_first, std::max(0.0, 1 - ratio(step.sweep, burn_in) / share_of_burn_in));
}

Index Plan::calls() const {
  Index sum = 0;
  for (Index sweep = 0; sweep < length(); ++sweep) sum += calls(step(sweep));
  return sum * (is_chain() ? chains : draws);
}

Index Plan::length() const {
  if (!is_chain()) return sweeps;
  const Index settled = draws * thin;
  return burn_in + settled + (reanneal > 0 ? (settled - 1) / reanneal * sweeps : 0);
}

}  // namespace tessera
