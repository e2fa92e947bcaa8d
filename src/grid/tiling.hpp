#pragma once

#include <vector>

#include "grid/box.hpp"

namespace tessera {

/// A global grid of tiles over the frame. The outermost tiles also hold the margin: unknown pixels
/// beyond the frame. Tiles are numbered row by row. Nothing here depends on the number of ranks.
class Tiling {
 public:
  /// Tiles are as equal as they can be, with sides that are multiples of `alignment` and at most
  /// `longest_side`, rounded up to such a multiple.
  Tiling(Size frame, Size margin, Index longest_side, Index alignment);

  const Box& frame() const { return frame_; }
  const Box& domain() const { return domain_; }
  Size side() const { return side_; }
  Size counts() const { return counts_; }
  Index count() const { return counts_.area(); }

  Box core(Index tile) const;
  std::vector<Index> touching(const Box& box) const;

 private:
  Box frame_;
  Box domain_;
  Size side_;
  Size counts_;
};

/// Deals the tiles of several layers to ranks in compact, equal runs. Every query takes constant
/// time, so no rank needs a table of all tiles.
class Partition {
 public:
  struct Place {
    Index layer;
    Index tile;
  };

  Partition(Size tile_counts, Index layers, int ranks);

  /// Rank r owns the positions from first(r) up to first(r + 1).
  Index first(int rank) const { return ceil_div(rank * total_, ranks_); }
  int owner(Index position) const { return static_cast<int>(position * ranks_ / total_); }
  Index position_of(Place place) const;
  Place place_of(Index position) const;

 private:
  Index rows_in_band(Index band) const { return std::min(band_, counts_.rows - band * band_); }

  Size counts_;
  Index total_;
  Index ranks_;
  Index band_;  // Positions run column by column through bands of this many tile rows.
};

}  // namespace tessera
