#include "estimates/regions.hpp"

#include "base/error.hpp"

namespace tessera {
namespace {

constexpr Index most_regions = 100'000;

Tensor whole_numbers(const Field& field, const Tile& tile) {
  return field[tile].to(at::kCPU, at::kLong);
}

}  // namespace

Regions::Regions(const Field& labels) : numbers(labels.layout(), 1) {
  const Layout& layout = labels.layout();
  double largest = 0;
  for (const Tile& tile : layout.tiles()) largest = std::max(largest, scalar(labels[tile].max()));
  const Tensor counts = at::zeros({std::lround(layout.comm().max(largest)) + 1}, at::kLong);
  for (const Tile& tile : layout.tiles()) {
    counts.index_add_(0, whole_numbers(labels, tile).flatten(),
                      at::ones({tile.core.area()}, at::kLong));
  }
  layout.comm().sum(elements<Index>(counts));
  counts[0] = 0;
  names = counts.nonzero().flatten();
  areas = counts.take(names).to(at::kDouble);
  require(count() >= 1 && count() <= most_regions,
          "it labels {} regions, and from 1 to {} are allowed", count(), most_regions);
  const Tensor renumbering = (counts > 0).cumsum(0);
  for (const Tile& tile : layout.tiles())
    numbers.set_compact(tile, renumbering.take(whole_numbers(labels, tile)).to(at::kFloat));
}

void RegionSums::add(const Tile& tile, const Tensor& values) {
  const Tensor numbers = whole_numbers(regions_.numbers, tile).flatten();
  if (!any_true(numbers)) return;
  const auto [present, which] = at::_unique(numbers, /*sorted=*/true, /*return_inverse=*/true);
  const Tensor own = at::zeros({channels_, present.size(0)}, at::kDouble)
                         .index_add_(1, which, values.to(at::kCPU, at::kDouble).flatten(1));
  for (Index i = 0; i < present.size(0); ++i) {
    if (const auto number = present[i].item<Index>(); number > 0)
      sums_.add((number - 1) * channels_, to_vector(own.select(1, i)));
  }
}

Tensor RegionSums::total() const {
  return at::tensor(sums_.total(regions_.numbers.layout().comm()), at::kDouble)
      .view({-1, channels_});
}

}  // namespace tessera
