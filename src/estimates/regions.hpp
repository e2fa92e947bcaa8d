#pragma once

#include "grid/field.hpp"
#include "parallel/exact_sums.hpp"

namespace tessera {

/// Parts of the image whose flux is wanted.
struct Regions {
  /// Collective. `labels` has one channel of whole numbers, and 0 is no region.
  explicit Regions(const Field& labels);

  Index count() const { return names.size(0); }

  Field numbers;  ///< The labels that occur, numbered from 1.
  Tensor names;   ///< Each region's label.
  Tensor areas;
};

/// Sums over each region, the same on any number of ranks.
class RegionSums {
 public:
  RegionSums(const Regions& regions, Index channels)
      : regions_(regions), channels_(channels), sums_(regions.count() * channels) {}

  /// Thread-safe.
  void add(const Tile& tile, const Tensor& values);
  /// Collective. Regions x channels, in float64.
  Tensor total() const;

 private:
  const Regions& regions_;
  Index channels_;
  ExactSums sums_;
};

}  // namespace tessera
