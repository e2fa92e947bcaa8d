#pragma once

#include "factors/potential.hpp"

namespace tessera {

/// Forbids values below `least`. The centre may still stray below by about rho.
PotentialPointer make_lower_bound(const Tensor& least);

/// Likewise, for chains, but the tie's variance is rho times z's height above `least`. So it holds
/// an empty ground closely, and lets bright pixels move freely. Whatever rho is, the centre's
/// density is exactly flat above the bound, and falls by e for each rho / 2 below it.
PotentialPointer make_tapering_bound(const Tensor& least);

}  // namespace tessera
