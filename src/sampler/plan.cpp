#include "sampler/plan.hpp"

#include <algorithm>

namespace tessera {

Step Plan::step(Index sweep) const {
  const auto cooled = [&](Index done) {
    return sweeps > 1 ? std::min(1.0, ratio(done, sweeps - 1)) : 1;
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

/// 0 while rho is near its end, and so near the noise, and 1 once it is several times that.
double Plan::heat(double cooled) const {
  const double above_the_end = (1 - cooled) * std::log(first_rho / std::ranges::min(rho));
  return std::clamp((above_the_end - std::log(1.25)) / std::log(3.3), 0.0, 1.0);
}

// At 2, x carries white noise of level rho whatever the data pin down, which is what a denoiser was
// trained for. That pays where the data are much sharper than rho. At 1, the step is exact.
double Plan::overshoot(double cooled) const {
  return method == Method::admm ? 1 : 1 + heat(cooled);
}

// Kept noise makes up for what a single call loses, unless overshooting already does.
double Plan::keep_before(double cooled) const {
  const bool anneals = cooled > 0 && (cooled < 1 || !is_chain());
  return anneals ? 0.45 * (1 - heat(cooled)) : 0;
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
