#pragma once

#include <array>

#include "sampler/kernel.hpp"

namespace tessera {

/// A row of numbers for each sweep of each chain or cycle. Only the root keeps them.
class Trace {
 public:
  static constexpr Index probes = 8;
  enum Column : std::uint8_t { chain, sweep, kept, misfit, roughness, first_probe };
  static constexpr Index width = first_probe + probes;
  static std::vector<std::string> column_names();
  /// The row and column of a probe pixel.
  static Box probe_at(Index probe, const Box& frame);

  /// Collective. Throws if the image is no longer finite.
  void record(const Sweep& step, Index first_chain, const Field& image, const Units& units);

  std::vector<double>& values() { return values_; }
  /// Rows x columns, by chain and then by sweep.
  Tensor table() const;
  /// The rows that gave draws: chains x draws x columns.
  Tensor of_draws(Index chains) const;

 private:
  std::vector<double> values_;
};

}  // namespace tessera
