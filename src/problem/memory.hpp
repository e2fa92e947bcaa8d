#pragma once

#include "factors/posterior.hpp"
#include "io/raster.hpp"
#include "problem/geometry.hpp"
#include "sampler/plan.hpp"

namespace tessera {

struct MemoryPlan {
  /// The peak on the host, of the rank with most tiles.
  double bytes_per_rank;
  /// The part of it that is not fields.
  double fixed_bytes;
  /// Fields rest on a GPU if they fit there, and otherwise stream from the host.
  at::Device storage;
};

/// Collective. Refuses a job that cannot fit, with the number of ranks that would.
MemoryPlan plan_memory(const Machine& machine, const Geometry& geometry, const RasterInfo& input,
                       const Plan& plan, const Options& options, Index halo);

}  // namespace tessera
