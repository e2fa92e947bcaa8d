#pragma once

#include <mutex>
#include <vector>

#include "parallel/comm.hpp"

namespace tessera {

/// Sums that are the same whichever rank or thread adds which term, in whatever order. Terms are
/// kept in fixed point, from 2^-96 to 2^128; larger or non-finite ones make their sum NaN.
class ExactSums {
 public:
  explicit ExactSums(Index count) : limbs_(count * limbs_per_sum) {}

  /// Thread-safe.
  void add(Index which, double term);
  /// Adds `terms` to consecutive sums, from `first`.
  void add(Index first, const std::vector<double>& terms);
  /// Collective.
  std::vector<double> total(const Comm& comm) const;

 private:
  static constexpr int limbs_per_sum = 8;  // The last counts terms that did not fit.
  std::vector<Index> limbs_;
  std::mutex mutex_;
};

}  // namespace tessera
