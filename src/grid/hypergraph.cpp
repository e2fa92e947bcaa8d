#include "grid/hypergraph.hpp"

namespace tessera {

Hypergraph::Hypergraph(const Tiling& tiling, const Partition& partition,
                       const std::vector<Hyperedge>& edges) {
  for (const Hyperedge& edge : edges) {
    auto& pins = pins_of_edge.emplace_back();
    for (const Index tile : tiling.touching(edge.box)) {
      const Index position = partition.position_of({edge.layer, tile});
      const int owner = partition.owner(position);
      auto& message = pins_of_owner[owner];
      pins.push_back({.box = edge.box & tiling.core(tile),
                      .owner = owner,
                      .slot = position - partition.first(owner),
                      .offset = pixels_in(message)});
      message.push_back(pins.back());
    }
  }
}

}  // namespace tessera
