#include "problem/noise_estimate.hpp"

#include <numbers>

#include "base/filters.hpp"

namespace tessera {
namespace {

/// Small patches, each with a measure of its noise variance and an independent one of its texture.
/// So choosing the least textured patches does not choose those whose noise happened to be small.
struct Patches {
  Tensor level, noise, texture;

  Index count() const { return level.numel(); }
  Patches where(const Tensor& chosen) const {
    return {level.masked_select(chosen), noise.masked_select(chosen),
            texture.masked_select(chosen)};
  }
};

Tensor cut(const Tensor& blocks, Index side, Index step) {
  return blocks.unfold(1, side, step).unfold(2, side, step);
}

/// Noise from the highest cosines of whole 8 x 8 patches, and texture from the rest.
Patches from_cosines(const Tensor& blocks) {
  constexpr Index side = 8;
  const Tensor steps = at::arange(side, at::kDouble);
  Tensor basis = (at::outer(steps, steps + 0.5) * (std::numbers::pi / side)).cos();
  basis /= basis.norm(2, 1, true);
  const Tensor patches = cut(blocks, side, blocks.size(0) > 64 ? 4 : 2).reshape({-1, side * side});
  const Tensor level = patches.mean(1);
  const Tensor energy = (patches - level.unsqueeze(1)).matmul(at::kron(basis, basis).t()).square_();
  const Tensor order = (steps.unsqueeze(1) + steps).flatten();
  const auto mean_over = [&](const Tensor& chosen) {
    return energy.matmul(chosen.to(at::kDouble)) / chosen.sum();
  };
  return Patches{level, mean_over(order >= 9), mean_over((order >= 2) & (order < 9))}.where(
      level.isfinite());
}

/// For data with too many gaps: noise from the misfit of a plane in each 5 x 5 cell, and texture
/// from that of the cells round it.
Patches from_planes(const Tensor& blocks) {
  constexpr Index side = 5;
  const Tensor cells = cut(blocks, side, side).flatten(3);
  const Tensor seen = cells.isfinite().to(at::kDouble);
  const Tensor count = seen.sum(3);
  const Tensor level = cells.nansum(3) / count;
  const Tensor values = (cells - level.unsqueeze(3)).nan_to_num(0).unsqueeze(4);
  const Tensor place = at::arange(side * side, at::kDouble);
  const Tensor design =
      at::stack({at::ones_like(place), (place / side).floor(), place.remainder(side)}, 1) *
      seen.unsqueeze(4);
  const Tensor normal = design.mT().matmul(design) + 1e-9 * at::eye(3, at::kDouble);
  const Tensor squares =
      (values - design.matmul(at::linalg_solve(normal, design.mT().matmul(values))))
          .square()
          .sum({3, 4});
  const Tensor freedom = (count - 3).relu();
  const auto round = [](const Tensor& cell) { return 9 * at::avg_pool2d(cell, 3, 1, 1) - cell; };
  const Tensor texture = round(squares * (freedom > 0)) / round(freedom);
  return Patches{level, squares / freedom, texture}.where((freedom >= 2) & (round(freedom) > 7.5));
}

/// Pixels cut off at black or white have lost part of their noise, and so look the flattest of all.
Tensor without_clipping(const Tensor& blocks) {
  const Tensor extreme =
      (blocks == finite_quantile(blocks, 0)) | (blocks == finite_quantile(blocks, 1));
  return blocks.masked_fill(extreme, not_a_number);
}

struct Reading {
  double level, variance, weight;
};

Reading flattest(const Patches& patches, double share) {
  const Patches flat = patches.where(patches.texture <= finite_quantile(patches.texture, share));
  // A hot pixel or a speck of detail is not noise.
  const Patches usual = flat.where(flat.noise <= 7 * finite_quantile(flat.noise, 0.5));
  return {scalar(usual.level.mean()), scalar(usual.noise.mean()),
          std::min(400.0, static_cast<double>(usual.count()))};
}

/// A line through the variance at several levels, if it fits much better than a constant.
std::optional<NoiseEstimate> fit_line(const Patches& patches) {
  // Where detail is this far above the noise, some of it leaks into the highest cosines.
  const Patches clean = patches.where(patches.texture < 100 * patches.noise);
  const std::vector<double> edges{0, 0.1, 0.25, 0.45, 0.65, 0.8, 0.9, 0.96, 0.99, 1};
  std::vector<double> rows;
  for (std::size_t i = 0; i + 1 < edges.size(); ++i) {
    const Patches bin = clean.where((clean.level >= finite_quantile(clean.level, edges[i])) &
                                    (clean.level <= finite_quantile(clean.level, edges[i + 1])));
    if (bin.count() < 80) continue;
    const Reading reading = flattest(bin, 0.4);
    rows.insert(rows.end(), {reading.level, reading.variance, reading.weight});
  }
  if (rows.size() < 12) return std::nullopt;
  const auto columns = at::tensor(rows, at::kDouble).view({-1, 3}).unbind(1);
  const Tensor& variance = columns[1];
  const Tensor rise = columns[0] - columns[0].min();
  const Tensor weight = columns[2] / (variance / variance.mean()).square();
  const auto mean = [&](const Tensor& values) {
    return scalar((weight * values).sum() / weight.sum());
  };
  const double slope = mean((rise - mean(rise)) * variance) / mean((rise - mean(rise)).square());
  const double floor = mean(variance) - slope * mean(rise);
  const bool explains = mean((variance - floor - slope * rise).square()) <
                        0.2 * mean((variance - mean(variance)).square());
  const bool matters = floor > 0 && slope * scalar(rise.max()) > 0.4 * floor;
  if (!explains || !matters) return std::nullopt;
  return NoiseEstimate{floor, slope, scalar(columns[0].min())};
}

}  // namespace

std::optional<NoiseEstimate> estimate_noise(const Tensor& blocks) {
  const Index side = std::min(blocks.size(1), blocks.size(2));
  Patches patches = side >= 8 ? from_cosines(without_clipping(blocks)) : Patches{at::empty({0})};
  if (patches.count() < 200 && side >= 8) patches = from_cosines(blocks);
  const bool gappy = patches.count() < 200 && side >= 10 && any_true(blocks.isnan());
  if (gappy) patches = from_planes(blocks);
  if (patches.count() == 0) return std::nullopt;
  // Clipped and padded areas are flat, and say nothing of the noise elsewhere.
  const Patches live = patches.where(patches.noise > 1e-24 * patches.level.square());
  if (live.count() == 0) return NoiseEstimate();
  if (const auto line = gappy ? std::nullopt : fit_line(live)) return line;
  return NoiseEstimate{
      flattest(live, std::clamp(ratio(gappy ? 60 : 800, live.count()), 0.1, 1.0)).variance};
}

}  // namespace tessera
