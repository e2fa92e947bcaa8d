#include "grid/tiling.hpp"

namespace tessera {
namespace {

Index even_side(Index length, Index longest, Index alignment) {
  return round_up(ceil_div(length, ceil_div(length, round_up(longest, alignment))), alignment);
}

}  // namespace

Tiling::Tiling(Size frame, Size margin, Index longest_side, Index alignment)
    : frame_(Box::of(frame)),
      domain_(frame_.grown(margin)),
      side_{even_side(frame.rows, longest_side, alignment),
            even_side(frame.cols, longest_side, alignment)},
      counts_{ceil_div(frame.rows, side_.rows), ceil_div(frame.cols, side_.cols)} {}

Box Tiling::core(Index tile) const {
  const Index row = tile / counts_.cols;
  const Index col = tile % counts_.cols;
  Box box = Box::at(row * side_.rows, col * side_.cols, side_);
  if (row == 0) box.top = domain_.top;
  if (col == 0) box.left = domain_.left;
  if (row == counts_.rows - 1) box.bottom = domain_.bottom;
  if (col == counts_.cols - 1) box.right = domain_.right;
  return box;
}

std::vector<Index> Tiling::touching(const Box& box) const {
  std::vector<Index> tiles;
  if ((box & domain_).empty()) return tiles;
  const auto row_of = [&](Index y) {
    return std::clamp<Index>(y / side_.rows, 0, counts_.rows - 1);
  };
  const auto col_of = [&](Index x) {
    return std::clamp<Index>(x / side_.cols, 0, counts_.cols - 1);
  };
  for (Index row = row_of(box.top); row <= row_of(box.bottom - 1); ++row) {
    for (Index col = col_of(box.left); col <= col_of(box.right - 1); ++col) {
      tiles.push_back(row * counts_.cols + col);
    }
  }
  return tiles;
}

Partition::Partition(Size tile_counts, Index layers, int ranks)
    : counts_(tile_counts),
      total_(layers * tile_counts.area()),
      ranks_(ranks),
      band_(std::clamp<Index>(std::lround(std::sqrt(ratio(total_, ranks))), 1, counts_.rows)) {}

Index Partition::position_of(Place place) const {
  const Index row = place.tile / counts_.cols;
  const Index band = row / band_;
  const Index col = place.tile % counts_.cols;
  // Odd bands run backwards, so that a rank's run stays in one piece where it turns.
  const Index along = band % 2 == 0 ? col : counts_.cols - 1 - col;
  return place.layer * counts_.area() + band * band_ * counts_.cols + along * rows_in_band(band) +
         row % band_;
}

Partition::Place Partition::place_of(Index position) const {
  const Index in_layer = position % counts_.area();
  const Index band = in_layer / (band_ * counts_.cols);
  const Index in_band = in_layer % (band_ * counts_.cols);
  const Index along = in_band / rows_in_band(band);
  const Index row = band * band_ + in_band % rows_in_band(band);
  const Index col = band % 2 == 0 ? along : counts_.cols - 1 - along;
  return {.layer = position / counts_.area(), .tile = row * counts_.cols + col};
}

}  // namespace tessera
