#include "estimates/trace.hpp"

#include "base/error.hpp"
#include "base/fused.hpp"
#include "parallel/exact_sums.hpp"

namespace tessera {
namespace {

enum Sum : std::uint8_t { squares, readings, differences, pixels, first_probe_sum };
constexpr Index sums_per_layer = first_probe_sum + Trace::probes;

/// In the order of Sum.
Tensor sums_of(const Tile& tile, const Tensor& misfit, const Field& image, const Units& units) {
  const Tensor values = image[tile];
  const Tensor left = values.slice(2, 0, -1);
  const auto squared_step = [](const auto& from, const auto& to) {
    return (to - from) * (to - from);
  };
  const Tensor sums = at::zeros({sums_per_layer}, values.options());
  sums.narrow(0, squares, 2).copy_(misfit);
  // This shows any NaN, even in a tile one pixel wide.
  sums[differences].copy_(fused_sum(squared_step, left, values.slice(2, 1)) +
                          0 * values.select(2, 0).sum());
  sums[pixels].fill_(left.numel());
  for (Index probe = 0; probe < Trace::probes; ++probe) {
    const Box pixel = Trace::probe_at(probe, image.layout().tiling().frame());
    if (tile.core.contains(pixel))
      sums[first_probe_sum + probe].copy_(units.to_input(crop(values, tile.core, pixel))[0][0][0]);
  }
  return sums;
}

}  // namespace

std::vector<std::string> Trace::column_names() {
  std::vector<std::string> names{"chain", "sweep", "kept", "misfit", "roughness"};
  for (Index probe = 0; probe < probes; ++probe) names.push_back(fmt::format("probe{}", probe));
  return names;
}

Box Trace::probe_at(Index probe, const Box& frame) {
  return Box::at((2 * probe + 1) * frame.rows() / (2 * probes),
                 (2 * (3 * probe % probes) + 1) * frame.cols() / (2 * probes), {1, 1});
}

void Trace::record(const Sweep& step, Index first_chain, const Field& image, const Units& units) {
  const Layout& layout = image.layout();
  ExactSums sums(std::ssize(step.keys) * sums_per_layer);
  // All tiles' sums are fetched at once, so a sweep waits for a GPU only here.
  const Tensor of_tiles =
      at::empty({std::ssize(layout.tiles()), sums_per_layer}, layout.machine().device());
  step.for_each(layout, {}, [&](const Tile& tile) {
    of_tiles[tile.slot].copy_(sums_of(tile, step.misfits[tile.slot], image, units));
  });
  layout.comm().agree([&] {
    const Tensor fetched = of_tiles.cpu();
    for (const Tile& tile : layout.tiles()) {
      if (step.is_active[tile.slot])
        sums.add(tile.layer * sums_per_layer, to_vector(fetched[tile.slot]));
    }
  });
  const auto totals = sums.total(layout.comm());
  for (Index layer = 0; layer < std::ssize(step.keys); ++layer) {
    const auto own = std::span(totals).subspan(layer * sums_per_layer, sums_per_layer);
    if (!std::isfinite(own[differences])) {
      fail(
          "sweep {} gave NaN or infinity, most likely from the prior's network; check it with "
          "tessera denoise. The last checkpoint is untouched",
          step.sweep);
    }
    if (!layout.comm().is_root()) continue;
    values_.insert(values_.end(),
                   {static_cast<double>(first_chain + layer), static_cast<double>(step.sweep),
                    step.gives_draw ? 1.0 : 0.0, own[squares] / own[readings],
                    std::sqrt(own[differences] / std::max(1.0, own[pixels]))});
    values_.insert(values_.end(), own.begin() + first_probe_sum, own.end());
  }
}

Tensor Trace::table() const {
  const Tensor rows = at::tensor(values_, at::kDouble).view({-1, width});
  return rows.index_select(0,
                           rows.select(1, chain).argsort(/*stable=*/true, 0, /*descending=*/false));
}

Tensor Trace::of_draws(Index chains) const {
  const Tensor rows = table();
  return rows.index({rows.select(1, kept) > 0}).view({chains, -1, width});
}

}  // namespace tessera
