#pragma once

#include "grid/field.hpp"

namespace tessera {

/// The part of the frame that a mosaic or a scene covers. A lost pixel is inside if its row or its
/// column has data on both sides of it, so holes are inside and borders of nodata are not.
class Footprint {
 public:
  /// Collective. `data` is NaN where lost. Pixels within `slack` of data count as inside too.
  Footprint(const Field& data, Index slack);

  Index slack() const { return slack_; }
  /// Rows x columns of the data's grid.
  Tensor outside(const Box& box) const;
  bool touches(const Box& box) const;

 private:
  /// For each line across `axis`, whether each place in the box is within its span of data.
  Tensor spanned(std::size_t axis, const Box& box) const;

  Box domain_;
  Index stride_;
  Index slack_;
  std::array<Tensor, 2> spans_;  // For rows and for columns: minus the first place, and the last.
};

}  // namespace tessera
