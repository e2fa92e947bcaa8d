#include "factors/posterior.hpp"

#include "base/fused.hpp"
#include "operators/fourier.hpp"

namespace tessera {

Windows::Shape Posterior::window_with(Index halo) const {
  return [shape = with_halo(tiling(), halo), stride = optics->stride()](const Box& core) {
    return fast_window(shape(core), stride);
  };
}

ReadingWindows::ReadingWindows(const Posterior& posterior, const Layout& readers,
                               const Windows::Shape& shape)
    : posterior_(posterior), data_(posterior.data, readers, shape, not_a_number) {
  data_.fetch();
  if (posterior.deviation)
    deviation_.emplace(*posterior.deviation, readers, shape, not_a_number).fetch();
}

Readings ReadingWindows::all(const Tile& tile) const {
  const auto formula = [](const auto& level, const auto& offset, const auto& scale) {
    const auto is_seen = level == level;  // NOLINT(misc-redundant-expression): NaN is not.
    return std::array{where(is_seen, (level - offset) / scale, 0.F), where(is_seen, 1.F, 0.F)};
  };
  const Units& units = posterior_.units;
  const auto both = fused(formula, data_[tile.slot], units.offset, units.scale).chunk(2);
  Readings readings{.value = both[0], .seen = both[1]};
  if (deviation_) {
    const Tensor deviation = (*deviation_)[tile.slot] / posterior_.units.scale;
    readings.deviation = at::where(readings.seen > 0, deviation, posterior_.noise)
                             .clamp_min_(1e-2 * posterior_.noise);
  }
  return readings;
}

Readings ReadingWindows::usable(const Tile& tile) const {
  Readings readings = all(tile);
  zero_rim(readings.seen);
  return readings;
}

void ReadingWindows::zero_rim(const Tensor& image) const {
  const Operator& optics = *posterior_.optics;
  for (const auto& [axis, reach] : {std::pair{1, optics.reach().rows}, {2, optics.reach().cols}}) {
    const Index rim = ceil_div(reach, optics.stride());
    if (rim == 0) continue;
    image.slice(axis, 0, rim).zero_();
    image.slice(axis, -rim).zero_();
  }
}

}  // namespace tessera
