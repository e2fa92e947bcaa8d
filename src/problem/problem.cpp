#include "problem/problem.hpp"

#include "base/filters.hpp"
#include "base/text.hpp"
#include "io/coordinates.hpp"
#include "problem/adapters.hpp"
#include "problem/defaults.hpp"
#include "problem/settings.hpp"
#include "problem/spikes.hpp"

namespace tessera {
namespace {

Size reach_of(const Optics& optics) { return optics.over({})->reach(); }

Model load_network(const Machine& machine, Options& options, bool colour) {
  Model model;
  machine.comm().agree([&] {
    const Backend backend = Backend::choose(machine.device(), options.precision);
    options.precision = backend.precision();
    model = load_model(options.prior, colour, backend);
  });
  return model;
}

Model own_network(const Machine& machine, Options& options, PriorKind kind, Index channels,
                  const Extensions& extensions) {
  if (extensions.denoiser) return {.denoiser = adapt(extensions.denoiser)};
  return kind == PriorKind::network && options.prior != "builtin"
             ? load_network(machine, options, channels == 3)
             : Model();
}

void announce(const Source& input, const Reporter& reporter) {
  const RasterInfo& info = input.info();
  const std::string part = info.metadata.value("part", "");
  const Index planes = info.metadata.value("planes", 1);
  reporter.say("Input {}{}: {} x {} pixels, {} channel{}{}", input.name(),
               part.empty() ? "" : ", " + part, info.size.cols, info.size.rows,
               info.channels / planes, info.channels > planes ? "s" : "",
               planes > 1 ? fmt::format(" in {} planes", planes) : "");
  if (planes > 1 || info.channels > 3) {
    reporter.say("Each plane is restored by itself: blur between planes is not modelled");
  }
}

Posterior observe(const Machine& machine, const Source& input, const Problem& problem,
                  const Injection* injection, const Reporter& reporter) {
  announce(input, reporter);
  reporter.say("Memory: about {} for each rank", format_bytes(problem.memory.bytes_per_rank));
  auto layout =
      std::make_unique<Layout>(machine, problem.geometry.tiling, 1, problem.memory.storage);
  Field data(*layout, input.info().channels, problem.geometry.stride);
  Posterior posterior{.layout = std::move(layout),
                      .data = std::move(data),
                      .optics = problem.optics.over(problem.geometry.image)};
  read_observation(posterior, input, problem.geometry, problem.options, reporter);
  if (injection != nullptr)
    injection->add_to(posterior, problem.geometry.output, problem.options.gain);
  const std::string& rho = problem.options.rho;
  if (!rho.empty() && !to_number(rho))
    posterior.rho = read_rho(*posterior.layout, problem.geometry, rho);
  return posterior;
}

/// One scale for the whole image, never for a tile. Colours share theirs, which keeps their hue.
Units choose_units(const Survey& survey, const NoiseModel& noise, bool shared, at::Device device) {
  std::vector<double> offsets;
  std::vector<double> scales;
  for (std::size_t c = 0; c < survey.low.size(); ++c) {
    const double low = shared ? std::ranges::min(survey.low) : survey.low[c];
    const double high = shared ? std::ranges::max(survey.high) : survey.high[c];
    const double deviation = shared ? std::ranges::max(noise.deviation) : noise.deviation[c];
    const double scale = std::max({high - low, 4 * deviation, 1e-6 * std::abs(high)});
    scales.push_back(scale > 0 ? scale : 1);
    offsets.push_back((low + high - scales.back()) / 2);
  }
  return {per_channel(offsets, device), per_channel(scales, device)};
}

BrightSources find_bright_sources(const Comm& comm, const Survey& survey, const NoiseModel& noise) {
  return comm.ask_root([&] {
    bool is_bright = false;
    bool is_busy = false;
    for (std::size_t c = 0; c < noise.median.size(); ++c) {
      const double usual =
          finite_quantile(survey.blocks.select(1, static_cast<Index>(c)), 0.85) - noise.median[c];
      if (survey.high[c] - noise.median[c] > 30 * std::max(usual, noise.deviation[c]))
        is_bright = true;
      if (usual > 2.5 * noise.deviation[c]) is_busy = true;
    }
    if (!is_bright) return BrightSources::none;
    return is_busy ? BrightSources::on_busy_ground : BrightSources::on_empty_ground;
  });
}

/// The highest of the bounds that apply, or none.
Tensor least_level(const Problem& problem) {
  const Options& options = problem.options;
  const Posterior& posterior = problem.posterior;
  std::vector<Tensor> bounds;
  if (options.nonnegative) bounds.push_back(at::zeros_like(posterior.noise));
  // Photon counts cannot be negative, whether or not the user says so.
  if (options.gain && !posterior.likelihood->is_gaussian())
    bounds.push_back(at::full_like(posterior.noise, -options.sky.value_or(0)));
  // Rings round a star would have to be darker than the sky.
  if (problem.has_bright_sources)
    bounds.push_back(per_channel(problem.survey.low, posterior.noise.device()) -
                     posterior.noise * posterior.units.scale);
  return bounds.empty() ? Tensor() : at::stack(bounds).amax(0);
}

/// A header's level matters only if the image reaches it.
void take_saturation(Options& options, const Json& metadata, const Posterior& posterior,
                     const Reporter& reporter) {
  if (options.saturation || !metadata.contains("saturation")) return;
  const double level = metadata["saturation"];
  const auto reaches = [&](const Tile& tile) { return any_true(posterior.data[tile] >= level); };
  if (!posterior.layout->comm().any(std::ranges::any_of(posterior.layout->tiles(), reaches)))
    return;
  options.saturation = level;
  reporter.say("Saturation: {}, from the SATURATE card", level);
}

Json identity_of(const Problem& problem, Index data_checksum, const Extensions& extensions) {
  const Posterior& posterior = problem.posterior;
  const Options& options = problem.options;
  const auto number_or = [](const std::string& text, const std::optional<Field>& field) {
    return field ? Json(field->checksum()) : Json(to_number(text).value_or(-1));
  };
  Json identity = settings_of(options, Role::model);
  identity["input or mask"] = {data_checksum, posterior.tiling().frame().size(),
                               posterior.channels()};
  identity["psf"] = problem.optics.identity();
  identity["noise"] = extensions.likelihood ? Json(extensions.likelihood->name())
                                            : number_or(options.noise, posterior.deviation);
  identity["rho"] = problem.rho_follows_noise ? Json(-1.0) : number_or(options.rho, posterior.rho);
  identity["prior"] = extensions.denoiser      ? Json(extensions.denoiser->name())
                      : problem.model.denoiser ? Json(problem.model.checksum)
                                               : Json(options.prior);
  if (problem.regions) identity["regions"] = problem.regions->numbers.checksum();
  return identity;
}

}  // namespace

Problem::Problem(const Machine& machine, const Source& input, Options given,
                 const Extensions& extensions, const Injection* injection,
                 bool is_cautious_if_bright, const Reporter& reporter)
    : options(std::move(given)),
      chooses_precision(options.precision == "auto"),
      prior_choice(options.prior),
      plan(outline_plan(options, prior_choice.kind)),
      optics(machine.comm(), options, input.info(), reporter, extensions.optics),
      geometry(input.info().size, options, reach_of(optics),
               prior_choice.kind == PriorKind::network, machine.device().is_cuda() ? 2048 : 512),
      model(own_network(machine, options, prior_choice.kind, input.info().channels, extensions)),
      memory(
          plan_memory(machine, geometry, input.info(), plan, options, halo_for(reach_of(optics)))),
      posterior(observe(machine, input, *this, injection, reporter)),
      regions(options.regions.empty()
                  ? std::nullopt
                  : std::optional(read_regions(*posterior.layout, geometry, options.regions))),
      survey(posterior, input.name()),
      noise(find_noise(machine.comm(), survey, options, input.info().metadata,
                       extensions.likelihood.get(), reporter)),
      metadata(resample_metadata(lasting_metadata(input.info().metadata),
                                 (geometry.output.top - geometry.image.top) / geometry.stride,
                                 (geometry.output.left - geometry.image.left) / geometry.stride,
                                 geometry.stride)) {
  if (injection != nullptr) regions = injection->apertures(*posterior.layout, geometry.output);
  const Index data_checksum = posterior.data.checksum();
  if (const Index spikes = options.outliers ? lose_spikes(posterior, noise.law) : 0; spikes > 0) {
    reporter.say("Outliers: {} pixels are sharper than the PSF, and count as lost", spikes);
    survey = Survey(posterior, input.name());
  }
  const bool has_network = prior_choice.kind == PriorKind::network;
  if (has_network && !model.denoiser)
    model =
        load_network(machine, options, looks_like_colour(machine.comm(), survey, noise.deviation));
  posterior.prior.denoiser = model.denoiser;
  posterior.units = choose_units(survey, noise, posterior.is_colour(), machine.device());

  take_saturation(options, input.info().metadata, posterior, reporter);
  set_likelihood(posterior, noise, survey, options);
  if (extensions.likelihood) posterior.likelihood = adapt(extensions.likelihood, posterior.units);
  if (!has_network) posterior.prior = make_gradient_prior(prior_choice, posterior, survey);
  const bool deblurs = has_network && !plan.is_langevin() && posterior.optics->reach() != Size{};
  const BrightSources sources =
      deblurs ? find_bright_sources(machine.comm(), survey, noise) : BrightSources::none;
  has_bright_sources = sources != BrightSources::none;
  if (has_bright_sources)
    reporter.say(
        "The image has bright sources on a dark ground: nothing is restored far below that ground");
  // Only the built-in network fits such a range into half precision.
  if (has_bright_sources && chooses_precision && options.prior != "builtin" &&
      !extensions.denoiser) {
    options.precision = "float32";
    model = load_network(machine, options, posterior.channels() == 3);
    posterior.prior.denoiser = model.denoiser;
  }
  least = least_level(*this);
  if (least.defined()) posterior.prior.lower_bound = posterior.units.to_standard(least);

  options.tile = geometry.longest_tile_side;
  const bool implies_caution = has_bright_sources && is_cautious_if_bright && !options.cautious;
  options.cautious |= implies_caution;
  complete_plan(plan, options, posterior, survey, sources, reporter);
  rho_follows_noise = has_network && model.denoiser->traits().takes_level_map &&
                      !plan.is_langevin() && options.rho.empty() && noise.is_uneven &&
                      !has_bright_sources && posterior.likelihood->is_gaussian();
  if (rho_follows_noise) posterior.rho = rho_following_noise(posterior, plan.rho);
  identity = identity_of(*this, data_checksum, extensions);
  if (implies_caution) identity.erase("cautious");
}

Tensor Problem::to_input(const Tensor& standard) const {
  Tensor level = posterior.units.to_input(standard);
  if (!least.defined()) return level;
  return at::where(standard <= posterior.prior.lower_bound, least, at::maximum(level, least));
}

}  // namespace tessera
