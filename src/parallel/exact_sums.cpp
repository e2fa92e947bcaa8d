#include "parallel/exact_sums.hpp"

#include <cmath>

namespace tessera {
namespace {

// A 64-bit limb holds 32 bits of a term, which leaves room for 2^31 terms without carries.
constexpr int limb_bits = 32;
constexpr int exponent_of(int limb) { return (limb - 3) * limb_bits; }

}  // namespace

void ExactSums::add(Index which, double term) {
  const std::scoped_lock lock(mutex_);
  const auto limbs = std::span(limbs_).subspan(which * limbs_per_sum, limbs_per_sum);
  if (!(std::abs(term) < std::ldexp(1.0, exponent_of(limbs_per_sum - 1)))) {
    ++limbs.back();
    return;
  }
  for (int limb = limbs_per_sum - 2; limb >= 0; --limb) {
    const double digit = std::trunc(std::ldexp(term, -exponent_of(limb)));
    limbs[limb] += static_cast<Index>(digit);
    term -= std::ldexp(digit, exponent_of(limb));
  }
}

void ExactSums::add(Index first, const std::vector<double>& terms) {
  for (const double term : terms) add(first++, term);
}

std::vector<double> ExactSums::total(const Comm& comm) const {
  std::vector<Index> all = limbs_;
  comm.sum(all);
  std::vector<double> totals;
  for (std::size_t first = 0; first < all.size(); first += limbs_per_sum) {
    long double total = 0;
    for (int limb = limbs_per_sum - 2; limb >= 0; --limb) {
      total += std::ldexp(static_cast<long double>(all[first + limb]), exponent_of(limb));
    }
    totals.push_back(all[first + limbs_per_sum - 1] == 0 ? static_cast<double>(total)
                                                         : not_a_number);
  }
  return totals;
}

}  // namespace tessera
