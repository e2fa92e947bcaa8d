#include "grid/footprint.hpp"

namespace tessera {
namespace {

constexpr Index nowhere = -(Index{1} << 40);

Box transposed(const Box& box, std::size_t axis) {
  return axis == 0 ? box : Box{box.left, box.top, box.right, box.bottom};
}

/// Of an image that covers `box`: for each row, minus the first column with data, and the last.
Tensor spans_in(const Tensor& image, const Box& box) {
  if (!std::isnan(scalar(image.sum())))
    return at::tensor({-box.left, box.right - 1}, at::kLong).unsqueeze(1);
  const Tensor lost = image.isnan().all(0).cpu();
  const Tensor place = at::arange(box.left, box.right, at::kLong);
  return at::stack(
      {at::where(lost, nowhere, -place).amax(1), at::where(lost, nowhere, place).amax(1)});
}

}  // namespace

Footprint::Footprint(const Field& data, Index slack)
    : domain_(data.layout().tiling().domain().coarsened(data.stride())),
      stride_(data.stride()),
      slack_(slack) {
  for (const std::size_t axis : {0, 1}) {
    const Box whole = transposed(domain_, axis);
    const Tensor spans = spans_.at(axis) = at::full({2, whole.rows()}, nowhere, at::kLong);
    for (const Tile& tile : data.layout().tiles()) {
      const Box box = transposed(tile.core.coarsened(stride_), axis);
      const Tensor found = spans_in(data[tile].transpose(1, static_cast<Index>(1 + axis)), box);
      spans.narrow(1, box.top - whole.top, box.rows()).clamp_min_(found);
    }
    data.layout().comm().max(elements<Index>(spans));
  }
}

Tensor Footprint::spanned(std::size_t axis, const Box& box) const {
  const Box part = transposed(box.coarsened(stride_) & domain_, axis);
  const Tensor spans =
      spans_.at(axis).narrow(1, part.top - transposed(domain_, axis).top, part.rows()).unsqueeze(2);
  const Tensor place = at::arange(part.left, part.right, at::kLong);
  return (place >= -spans[0]) & (place <= spans[1]);
}

Tensor Footprint::outside(const Box& box) const { return ~(spanned(0, box) | spanned(1, box).t()); }

bool Footprint::touches(const Box& box) const {
  return any_true(spanned(0, box)) || any_true(spanned(1, box));
}

}  // namespace tessera
