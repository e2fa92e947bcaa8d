#include "calibration/trial.hpp"

#include "base/error.hpp"
#include "base/filters.hpp"
#include "io/image_lists.hpp"

namespace tessera {
namespace {

constexpr Index fewest_trial_draws = 4;
/// Past this many, more draws change the widths too little to pay for.
constexpr Index most_trial_draws = 32;
/// Users look at edges, so the steepest tenth of the truth counts this many times over.
constexpr double importance_of_edges = 3;
/// A hole's pixels err together, so a few holes give a fit no more to go on than a few pixels
/// would.
constexpr double allowance_for_holes = 1.3;

bool has_own_references(const Problem& problem) { return problem.model.reference.defined(); }

std::vector<Tensor> default_references(const Problem& problem) {
  std::vector<Tensor> references;
  const auto add = [&](const Tensor& patches) {
    std::ranges::copy(patches.to(at::kFloat).unbind(), std::back_inserter(references));
  };
  const auto builtin = [](bool colour) {
    return parse_weights(builtin_file(colour)).tensors.at("reference");
  };
  add(has_own_references(problem) ? problem.model.reference
                                  : builtin(problem.posterior.channels() == 3));
  // The built-in colour patches are few, and have little fine texture.
  const bool are_builtin = !has_own_references(problem) || problem.options.prior == "builtin";
  if (are_builtin && references.front().size(0) == 3) add(builtin(/*colour=*/false));
  return references;
}

std::optional<Mosaic> make_mosaic(const Problem& problem) {
  std::optional<Mosaic> mosaic;
  problem.posterior.machine().comm().on_root([&] {
    std::vector<Tensor> references = read_clean_images(problem.options.reference, 32);
    require(!references.empty() || problem.options.reference.empty(),
            "--reference: every image is constant");
    if (references.empty()) references = default_references(problem);
    mosaic.emplace(problem, references);
  });
  return mosaic;
}

/// The root's image as a field.
Field spread(const Layout& layout, Index stride, const Tensor& image) {
  const Source source(layout.comm(), "mosaic", image);
  Field field(layout, source.info().channels, stride);
  source.read(layout, layout.tiling().frame(), stride,
              [&](const Tile& tile, const Tensor& values) { field.set(tile, values); });
  return field;
}

/// The frame of a field, on the root.
Tensor whole(const Field& field) {
  const auto parts = gather(field, {{field.layout().tiling().frame()}});
  return parts.empty() ? Tensor() : parts.front();
}

/// Patches that only resemble a photograph were found to be easier than it is, and most so under
/// heavy blur. There they err less than the network, which learnt from many photographs, foretells.
/// So the widths go half way to meet it, or three quarters for colour, whose patches are poorer.
double allowance_for_other_images(const Mosaic& mosaic, const Tensor& errors,
                                  const Tensor& foretold, bool is_colour) {
  const bool is_like_a_photograph = ratio(mosaic.synthetic_patches, mosaic.patches) < 0.4;
  if (!is_like_a_photograph) return 1.13;
  const double share_of_foretold = finite_quantile(errors / foretold, ErrorNetwork::level);
  const double way = is_colour ? 0.75 : 0.5;
  return 1.08 / std::pow(std::clamp(share_of_foretold, is_colour ? 0.6 : 0.7, 1.0), way);
}

/// Raw and calibrated coverage in each tenth of the pixels, from the narrowest to the widest.
Json coverage_by_width(const Tensor& errors, const Tensor& raw, const Tensor& width) {
  Json tenths;
  for (const Tensor& part : width.argsort().chunk(10)) {
    const auto coverage = [&](const Tensor& bound) {
      return scalar((errors.take(part) <= bound.take(part)).to(at::kFloat).mean());
    };
    tenths["raw"].push_back(coverage(raw));
    tenths["calibrated"].push_back(coverage(width));
  }
  return tenths;
}

/// Squares as large as the user's regions stand in for them.
WidthModel fit_regions(const Tensor& areas, const Tensor& error, const Tensor& draws,
                       const Tensor& width, const Tensor& noise, const Tensor& seen, double level) {
  const Tensor squares = width.square().to(at::kDouble);
  const Tensor inner = (seen * squares).slice(1, 1, -1).slice(2, 1, -1);
  std::vector<Tensor> cues;
  std::vector<Tensor> errors;
  for (const double share : {0.1, 0.3, 0.5, 0.7, 0.9}) {
    const Index side =
        std::clamp<Index>(std::lround(std::sqrt(finite_quantile(areas, share))), 1, 48);
    const auto sums = [&](const Tensor& image, Index rim = 0) {
      return at::avg_pool2d(image, side - 2 * rim, 7, 0, false, true, 1).flatten(-3);
    };
    Tensor in_doubt = sums(squares);
    if (side > 2) in_doubt -= sums(inner, 1);
    cues.push_back(region_cues(sums(draws).std(0, /*unbiased=*/draws.size(0) > 1),
                               in_doubt.relu_().to(at::kFloat), sums(noise.square())));
    errors.push_back(sums(error).abs());
  }
  const Tensor all = at::cat(errors);
  return WidthModel::fit(at::cat(cues, 1), all, at::ones_like(all), level);
}

}  // namespace

Trial::Trial(const Problem& problem)
    : problem_(problem), mosaic_(make_mosaic(problem)), posterior_(make_posterior()) {
  if (problem.rho_follows_noise) posterior_.rho = rho_following_noise(posterior_, problem.plan.rho);
}

Posterior Trial::make_posterior() const {
  const Posterior& original = problem_.posterior;
  const Machine& machine = original.machine();
  const Index stride = original.optics->stride();
  const Size size = machine.comm().ask_root([&] { return size_of(mosaic_.value().truth); });
  const Size margin{-original.tiling().domain().top, -original.tiling().domain().left};
  auto layout = std::make_unique<Layout>(machine, Tiling(size, margin, 1024, 8 * stride), 1,
                                         machine.device());
  const Box frame = Box::of(size);
  const OperatorPointer optics = problem_.optics.over(frame);

  Tensor data;
  Tensor deviation;
  machine.comm().on_root([&] {
    const Mosaic& mosaic = mosaic_.value();
    const Box window = frame.grown(margin);
    const Tensor model =
        crop(optics->apply(mirrored(mosaic.truth.to(machine.device()), frame, window), window),
             window, frame);
    if (original.deviation) deviation = mosaic.deviation.to(machine.device());
    data = original.likelihood
               ->simulate({.value = model, .deviation = deviation}, model,
                          NoiseKey(problem_.plan.seed) / "trial", frame)
               .cpu()
               .masked_fill_(mosaic.seen == 0, not_a_number);
  });
  Field field = spread(*layout, stride, data);
  std::optional<Field> deviations;
  if (original.deviation)
    deviations = spread(*layout, stride, deviation.defined() ? deviation.cpu() : deviation);
  return {.layout = std::move(layout),
          .data = std::move(field),
          .deviation = std::move(deviations),
          .units = {at::zeros_like(original.noise), at::ones_like(original.noise)},
          .optics = optics,
          .likelihood = original.likelihood,
          .prior = original.prior,
          .noise = original.noise,
          .saturation = original.saturation};
}

Index Trial::draws_for(Index draws) const {
  if (problem_.plan.is_chain()) return std::min(draws, 5 * most_trial_draws);
  // Beside a small image the trial is much of the cost. Half the draws fit nearly the same widths.
  const bool is_costly = image_over_mosaic * posterior_.tiling().frame().area() >
                         problem_.posterior.tiling().frame().area();
  return std::min(draws,
                  std::clamp(is_costly ? draws / 2 : draws, fewest_trial_draws, most_trial_draws));
}

Plan Trial::plan() const {
  Plan plan = problem_.plan;
  plan.draws = draws_for(plan.draws);
  plan.mc_error = 0;
  return plan;
}

Calibration Trial::calibrate(const Sampling& sampling) const {
  const Layout& layout = *posterior_.layout;
  const Index count = plain_cues + hole_cues;
  const Summariser summarise(sampling, /*with_cues=*/true);
  Field cue_field(layout, count * posterior_.channels());
  Field tilt_field(layout, posterior_.channels());
  for_each_tile(layout, {}, [&](const Tile& tile) {
    const Summary summary = summarise(tile);
    const Tensor& cues = summary.cues;
    tilt_field.set(tile, summary.tilt);
    cue_field.set(
        tile, at::constant_pad_nd(cues, {0, 0, 0, 0, 0, 0, 0, count - cues.size(0)}).flatten(0, 1));
  });
  const Tensor all_cues = whole(cue_field);
  const Tensor tilt = whole(tilt_field);
  const Tensor mean = whole(sampling.mean());
  std::vector<Tensor> draws;
  for (const Field& draw : sampling.draws()) draws.push_back(whole(draw));

  const Json fitted = layout.comm().ask_root([&] {
    const Mosaic& mosaic = mosaic_.value();
    const double level = problem_.options.level;
    const Tensor cue_images = all_cues.unflatten(0, {count, -1});
    const Tensor scored = mosaic.scored.flatten().nonzero().flatten();
    const auto samples = [&](const Tensor& images) {
      return images.flatten(-2).index_select(-1, scored).flatten(-2);
    };
    const Tensor cues = samples(cue_images);
    // Each error is held against the bound on its own side of the mean.
    cues[network_cue] += samples(tilt * (mosaic.truth - mean).sign());
    const Tensor errors = samples(mean - mosaic.truth).abs();
    const double allowance =
        problem_.options.reference.empty()
            ? allowance_for_other_images(mosaic, errors, cues[network_cue], posterior_.is_colour())
            : 1;
    const Tensor slope = samples(gradient_energy(mosaic.truth));
    const Tensor importance =
        at::where(slope > finite_quantile(slope, 0.9), importance_of_edges, 1.0);
    WidthModel pixels = WidthModel::fit(cues, allowance * errors, importance, level);
    for (double& weight : std::span(pixels.weights).subspan(plain_cues))
      weight *= allowance_for_holes;
    Json account{{"method", "quantile regression on restored reference patches"},
                 {"references",
                  !problem_.options.reference.empty() ? Json(problem_.options.reference)
                  : has_own_references(problem_) ? "the prior's own, and synthetic scenes"
                                                 : "the built-in prior's, and synthetic scenes"},
                 {"patches", mosaic.patches},
                 {"synthetic_patches", mosaic.synthetic_patches},
                 {"pixels", errors.numel()},
                 {"draws", sampling.counters().draws},
                 {"level", level},
                 {"allowance", allowance},
                 {"weights", pixels.weights},
                 {"coverage_by_width",
                  coverage_by_width(errors, normal_quantile(level) * cues[0], pixels(cues))}};
    if (problem_.regions) {
      account["region_weights"] =
          fit_regions(problem_.regions->areas, mean - mosaic.truth, at::stack(draws),
                      pixels(cue_images), cue_images[noise_cue],
                      repeat_pixels(mosaic.seen, posterior_.optics->stride()), level)
              .weights;
    }
    return account;
  });
  return {{fitted["weights"]}, {fitted.value("region_weights", std::vector<double>())}, fitted};
}

}  // namespace tessera
