#include "estimates/summary.hpp"

#include "base/filters.hpp"

namespace tessera {
namespace {

constexpr Index chi_squared_radius = 4;
constexpr double far = 8;

Windows::Shape shape_for(const Posterior& posterior) {
  return posterior.window_with(farthest_distance + posterior.optics->reach().longest());
}

/// All are deviations, so that an interval made of them scales with the image.
std::vector<Tensor> cues_of(const Evidence& evidence) {
  const auto& [mean, variance, noise_variance, residual, echo] = evidence;
  const Tensor slope = gradient_energy(mean);
  const Tensor detail = (mean - box_mean(mean, 1)).square_();
  // Point sources are too few to sway a fit unless they have cues of their own.
  const Tensor is_peak = (mean == box_max(mean, 2)) & (detail > noise_variance);
  std::vector<Tensor> cues{
      variance, box_mean(variance, 1), smooth(variance, 2), wide_mean(variance, 10),
      box_mean(slope, 1), detail, smooth(detail, 1), noise_variance,
      // A faint star's peak is uncertain in proportion to itself, and a bright one's far less.
      is_peak * at::minimum(detail, square(30) * noise_variance),
      is_peak * at::minimum(detail, square(300) * noise_variance)};
  for (Tensor& cue : cues) cue = cue.sqrt();
  return cues;
}

/// The network's grid is the frame's, so that widths do not jump where tiles meet.
Tensor foretold_bounds(const ErrorNetwork& network, const Evidence& evidence, const Box& box) {
  const Box aligned = box.coarsened(ErrorNetwork::stride).refined(ErrorNetwork::stride);
  std::vector<Tensor> channels;
  for (Index c = 0; c < evidence.mean.size(0); ++c) {
    const auto own = [&](const Tensor& image) { return image.narrow(0, c, 1); };
    const Tensor features = ErrorNetwork::features({own(evidence.mean), own(evidence.variance),
                                                    own(evidence.noise_variance),
                                                    own(evidence.residual), own(evidence.echo)});
    channels.push_back(crop(network(mirrored(features, box, aligned)), aligned, box));
  }
  return at::cat(channels);
}

/// In a hole the draws agree far too well. What lies round it says more.
void add_hole_cues(std::vector<Tensor>& cues, const Tensor& mean, const Tensor& distance) {
  const Tensor contrast = wide_mean((mean - wide_mean(mean, 24)).square_(), 24).sqrt_();
  const Tensor spread = cues[3];
  for (const double depth : {3.0, 12.0}) {
    const Tensor inside = ((distance - 1) / depth).clamp_(0, 1);
    cues.insert(cues.end(), {inside * spread, inside * contrast, inside * 0.1});
  }
}

}  // namespace

Summariser::Summariser(const Sampling& sampling, bool with_cues)
    : posterior_(sampling.posterior()),
      draws_(sampling.counters().draws),
      readings_(posterior_, *posterior_.layout, shape_for(posterior_)),
      mean_(sampling.mean(), *posterior_.layout, shape_for(posterior_)),
      scatter_(sampling.scatter(), *posterior_.layout, shape_for(posterior_)) {
  mean_.fetch();
  scatter_.fetch();
  if (!with_cues) return;
  errors_.emplace(parse_safetensors(error_network_file(posterior_.is_colour())),
                  posterior_.machine().device());
}

Summary Summariser::operator()(const Tile& tile) const {
  const Box& window = readings_.box(tile);
  const Index stride = posterior_.optics->stride();
  const Readings readings = readings_.all(tile);
  // Filters see only the frame, whose edge they repeat. Only holes need all of the window.
  const Box in_frame = window & posterior_.tiling().frame();
  const bool has_gaps = scalar(crop(readings.seen, window, in_frame).min()) == 0;
  const Index reach =
      std::max(errors_ ? round_up(ErrorNetwork::halo, stride) : 0, chi_squared_radius * stride);
  const Box known = has_gaps ? in_frame : in_frame & tile.core.grown(reach);
  const auto framed = [&](const Tensor& image) { return crop(image, window, known); };
  const auto fine = [&](const Tensor& image) { return repeat_pixels(image, stride); };
  const auto core = [&](const Tensor& image) { return reframe(image, known, tile.core, 0); };

  const Tensor whole_mean = mean_[tile.slot];
  const Tensor model = posterior_.optics->apply(whole_mean, window);
  const Tensor whole_noise_variance =
      posterior_.likelihood->variance(readings, model).expand_as(model);
  const Tensor is_full = posterior_.saturation.defined()
                             ? (readings.value >= posterior_.saturation) & (readings.seen > 0)
                             : at::zeros_like(readings.seen, at::kBool);
  const Tensor whole_residual = (readings.value - model).div_(whole_noise_variance.sqrt());
  whole_residual.masked_fill_((readings.seen == 0) | (is_full & (whole_residual < 0)), 0);
  const Tensor residual = framed(whole_residual);
  const Tensor is_lost = framed(readings.seen) == 0;
  const Tensor chi_squared = box_mean(residual.square(), chi_squared_radius) /
                             box_mean(framed(readings.seen), chi_squared_radius);

  const Tensor distance = distance_to(~is_lost);
  Tensor flags = is_lost * int{lost} + framed(is_full) * int{saturated} +
                 (distance > far) * int{far_from_data};
  if (const auto& footprint = posterior_.footprint) {
    flags += (footprint->outside(known).to(distance.device()) & (distance > footprint->slack())) *
             int{outside_footprint};
  }

  Evidence evidence{
      framed(whole_mean), framed(scatter_[tile.slot]) / std::max<Index>(1, draws_ - 1),
      fine(framed(whole_noise_variance)), fine(residual.masked_fill(is_lost, not_a_number))};
  Summary summary{.data = core(fine(framed(readings.value).masked_fill(is_lost, not_a_number))),
                  .mean = core(evidence.mean),
                  .deviation = core(evidence.variance).sqrt(),
                  .residual = core(evidence.residual),
                  .chi_squared = core(fine(chi_squared)),
                  .flags = core(fine(flags.to(at::kByte)))};
  if (!errors_) return summary;
  const Tensor usable_residual = whole_residual.clone();
  readings_.zero_rim(usable_residual);
  evidence.echo = framed(echo_of(*posterior_.optics, usable_residual, window));
  if (posterior_.is_colour()) evidence.echo = pooled(evidence.echo);
  const Tensor bounds = foretold_bounds(*errors_, evidence, known);
  summary.tilt = core(bounds.diff(1, 1).squeeze(1) / 2);
  std::vector<Tensor> cues = cues_of(evidence);
  cues.push_back(bounds.mean(1));
  if (any_true(distance > 1)) add_hole_cues(cues, evidence.mean, fine(distance * stride));
  for (Tensor& cue : cues) cue = core(cue);
  summary.cues = at::stack(cues);
  return summary;
}

}  // namespace tessera
