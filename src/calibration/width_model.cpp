#include "calibration/width_model.hpp"

#include "base/filters.hpp"

namespace tessera {

WidthModel WidthModel::fit(const Tensor& cues, const Tensor& errors, const Tensor& importance,
                           double level) {
  constexpr int steps = 120;
  constexpr Index most_samples = 60'000;
  const Index skip = ceil_div(errors.size(0), most_samples) | 1;
  const auto some = [&](const Tensor& all) {
    return all.slice(-1, 0, std::nullopt, skip).contiguous();
  };
  const Tensor some_cues = some(cues);
  const Tensor some_errors = some(errors);
  const Tensor say = some(importance);

  // Start with every cue giving an equal part, then take Adam's steps on the logarithms.
  const Tensor usual = some_cues.sum(1) / (some_cues > 0).sum(1).clamp_min(1);
  Tensor weights = at::where(usual > 0, 1 / usual, 0);
  const auto rescale = [&](const Tensor& all_cues, const Tensor& all_errors) {
    weights *= finite_quantile(all_errors / weights.matmul(all_cues), level);
  };
  rescale(some_cues, some_errors);
  Tensor mean_slope = at::zeros_like(weights);
  Tensor mean_square = at::zeros_like(weights);
  for (int step = 1; step <= steps; ++step) {
    const Tensor width = weights.matmul(some_cues).clamp_min_(1e-30);
    // The pinball loss of the logarithms, so that faint pixels count as much as bright ones.
    const Tensor slope =
        weights * some_cues.matmul(((some_errors <= width).to(at::kFloat) - level) * say / width);
    mean_slope.lerp_(slope, 0.3);
    mean_square.lerp_(slope.square(), std::max(0.05, ratio(1, step)));
    weights *=
        (-0.15 * (1 - ratio(step, steps + 10)) * mean_slope / (mean_square.sqrt() + 1e-20)).exp();
  }
  rescale(cues, errors);
  return {to_vector(weights.nan_to_num(0, 0))};
}

Tensor WidthModel::operator()(const Tensor& cues) const {
  Tensor width = at::zeros_like(cues[0]);
  for (Index i = 0; i < std::min(cues.size(0), std::ssize(weights)); ++i)
    width.add_(cues[i], weights[i]);
  return width;
}

}  // namespace tessera
