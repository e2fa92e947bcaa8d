#pragma once

#include <optional>

#include "grid/box.hpp"

namespace tessera {

/// Where one solve takes place.
struct Window {
  Box box;
  Box core;
  /// The part of the box that lies in the frame, if all readings there are seen and equally noisy.
  std::optional<Box> even;
  /// How far the solution at a pixel depends on the data.
  Index halo = 0;

  /// Whether the readings are even all round the core. Then the preconditioner alone solves for it,
  /// with no iteration and no wait for a GPU.
  bool is_plain() const { return even && even->contains(core.grown(halo)); }
};

}  // namespace tessera
