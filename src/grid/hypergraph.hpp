#pragma once

#include <map>
#include <vector>

#include "grid/tiling.hpp"

namespace tessera {

/// The pixels that one task reads together: a tile grown by its operators' footprints, say.
struct Hyperedge {
  Box box;
  Index layer = 0;
};

/// The part of a hyperedge that lies in one tile.
struct Pin {
  Box box;
  int owner;
  Index slot;    ///< The tile's place among its owner's.
  Index offset;  ///< Pixels before this pin in the owner's message.
};

/// One rank's hyperedges, cut along tile borders. Pins on other ranks are that rank's halo.
struct Hypergraph {
  Hypergraph(const Tiling& tiling, const Partition& partition, const std::vector<Hyperedge>& edges);

  std::vector<std::vector<Pin>> pins_of_edge;
  /// In message order.
  std::map<int, std::vector<Pin>> pins_of_owner;
};

inline Index pixels_in(const std::vector<Pin>& message) {
  return message.empty() ? 0 : message.back().offset + message.back().box.area();
}

}  // namespace tessera
