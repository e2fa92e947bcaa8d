#include "run/results.hpp"

#include <highfive/highfive.hpp>

#include "base/error.hpp"
#include "base/filters.hpp"
#include "estimates/hidden_light.hpp"
#include "io/writers.hpp"
#include "problem/settings.hpp"
#include "run/export.hpp"
#include "run/preview.hpp"
#include "run/trace_file.hpp"

namespace tessera {
namespace {

std::string to_csv(const Tensor& table) {
  std::string text = fmt::format("{}\n", fmt::join(Results::region_columns, ","));
  for (const Tensor& row : table.unbind())
    text += fmt::format("{:.9g}\n", fmt::join(to_vector(row), ","));
  return text;
}

Tensor rims_of(const Tensor& labels) { return box_max(labels, 1) != box_min(labels, 1); }

/// The noise in each region's flux. All of it counts once a quarter is beyond the ground's, and
/// none on bare ground.
Tensor noise_of_sources(const Problem& problem, const Tensor& summed_variances) {
  const Tensor of_ground = problem.regions.value().areas.outer(
      problem.posterior.noise.to(at::kCPU, at::kDouble).flatten().square());
  const Tensor beyond = (summed_variances - of_ground).relu_();
  return at::minimum(summed_variances, 4 * beyond).sqrt_() * problem.posterior.optics->stride();
}

template <class Names>
void write_table(HighFive::File& file, const std::string& name, const Tensor& table,
                 const Names& columns) {
  auto root = file.getGroup("/");
  write_array(root, name, table)
      .createAttribute("columns", std::vector<std::string>(columns.begin(), columns.end()));
}

}  // namespace

Results::Results(const Problem& problem, const Sampling& sampling,
                 std::optional<Calibration> calibration)
    : problem_(problem),
      sampling_(sampling),
      calibration_(std::move(calibration)),
      figures_(
          problem.posterior.machine().comm().ask_root([&] { return chain_figures(sampling); })) {}

std::vector<std::string> Results::image_names() const {
  if (problem_.plan.method == Method::admm) return {"mean"};
  return {"mean", "std", "lower", "upper", "mc_error", "residual", "chi_squared", "flags"};
}

Results::Images Results::images_of(const Summary& summary, const Tensor& half_width) const {
  const Units& units = problem_.posterior.units;
  const Tensor outside = (summary.flags & int{outside_footprint}) > 0;
  const auto level = [&](const Tensor& standard) {
    return problem_.to_input(standard).masked_fill_(outside, not_a_number);
  };
  const Tensor deviation = (summary.deviation * units.scale).masked_fill_(outside, not_a_number);
  const Tensor middle = calibration_ ? summary.mean + calibration_->shift(summary) : summary.mean;
  return {{"input", units.to_input(summary.data)},
          {"mean", level(summary.mean)},
          {"std", deviation},
          {"lower", level(middle - half_width)},
          {"upper", level(middle + half_width)},
          {"mc_error", deviation / std::sqrt(figures_["effective_draws"].get<double>())},
          {"residual", summary.residual},
          {"chi_squared", summary.chi_squared},
          {"flags", summary.flags}};
}

void Results::produce(const std::function<void(const Tile&, const Images&)>& use) {
  const Layout& layout = *problem_.posterior.layout;
  const Summariser summarise(sampling_, /*with_cues=*/calibration_.has_value());
  const double raw = normal_quantile(problem_.options.level);
  FitCheck fit(problem_.geometry.output);
  std::optional<RegionSums> sums;
  std::optional<Windows> labels;
  if (problem_.regions && calibration_) {
    sums.emplace(*problem_.regions, 3 * problem_.posterior.channels());
    labels.emplace(problem_.regions->numbers, layout, with_halo(layout.tiling(), 1)).fetch();
  }
  for_each_tile(layout, {}, [&](const Tile& tile) {
    const Summary summary = summarise(tile);
    const Tensor half_width =
        calibration_ ? calibration_->pixels(summary.cues) : raw * summary.deviation;
    fit.add(tile.core, summary, half_width);
    if (sums) {
      const Tensor on_rim = crop(rims_of((*labels)[tile.slot]), labels->box(tile.slot), tile.core);
      const Tensor in_doubt = on_rim | (summary.flags > 0);
      const Tensor is_full = (summary.flags & int{saturated}) > 0;
      sums->add(tile, at::cat({half_width * in_doubt, summary.cues[noise_cue], is_full}).square_());
    }
    use(tile, images_of(summary, half_width));
  });
  figures_.update(fit.figures(layout.comm()));
  if (!problem_.regions) return;
  const Tensor totals = sums ? sums->total() : Tensor();
  layout.comm().on_root([&] { regions_ = tabulate_regions(totals); });
}

Tensor Results::tabulate_regions(const Tensor& sums) const {
  const Regions& regions = problem_.regions.value();
  const Index channels = problem_.posterior.channels();
  const Tensor draws =
      at::tensor(sampling_.fluxes(), at::kDouble).view({-1, regions.count(), channels});
  const Tensor deviation = draws.std(0, /*unbiased=*/draws.size(0) > 1);
  const double quantile = normal_quantile(problem_.options.level);
  Tensor below = quantile * deviation;
  Tensor above = below;
  if (calibration_) {
    const auto parts = sums.chunk(3, 1);
    below = calibration_->regions(region_cues(deviation, parts[0], parts[1]));
    // The trial's squares are mostly ground, whose flux the prior knows better than a star's.
    if (problem_.has_bright_sources)
      below = at::maximum(below, quantile * noise_of_sources(problem_, parts[1]));
    above = below;
    // A network takes a star that is far too bright for a fainter ring, and no trial shows that.
    if (problem_.posterior.saturation.defined())
      above = below + hidden_light(problem_.posterior, parts[2]);
  }
  const auto row = [](const Tensor& per_channel) {
    return per_channel.to(at::kCPU, at::kDouble).view({1, -1});
  };
  const Tensor scale = row(problem_.posterior.units.scale);
  const Tensor area = regions.areas.unsqueeze(1);
  const Tensor flux = draws.mean(0) * scale + area * row(problem_.posterior.units.offset);
  const Tensor lower = flux - below * scale;
  if (problem_.least.defined()) lower.clamp_min_(area * row(problem_.least));
  return at::stack(at::broadcast_tensors({regions.names.unsqueeze(1).to(at::kDouble),
                                          row(at::arange(channels)), area, flux, deviation * scale,
                                          lower, flux + above * scale}),
                   2)
      .flatten(0, 1);
}

Json Results::attributes() const {
  const Plan& plan = sampling_.plan();
  const Prior& prior = problem_.posterior.prior;
  const bool has_network = prior.kind == PriorKind::network;
  const Tensor scale = problem_.posterior.units.scale.to(at::kCPU, at::kDouble).flatten();
  Json attributes{{"settings", to_toml(problem_.options)},
                  {"inputs", input_files(problem_.options)},
                  {"metadata", problem_.metadata},
                  {"network_calls", has_network ? plan.calls() : 0},
                  {"summarises", plan.denoises ? "z" : "x"},
                  {"final_rho", to_vector(at::tensor(plan.rho, at::kDouble) * scale)},
                  {"noise_estimate", problem_.noise},
                  {"calibration", calibration_ ? calibration_->account : Json{{"method", "none"}}},
                  {"diagnostics", figures_},
                  {"verdict", fmt::to_string(fmt::join(verdict(figures_, plan), "\n"))}};
  if (!has_network) {
    attributes["prior_weight"] = to_vector(prior.weight.cpu().flatten() /
                                           scale.pow(prior.kind == PriorKind::gaussian ? 2 : 1));
  }
  for (const Role role : {Role::model, Role::content, Role::free})
    attributes.update(settings_of(problem_.options, role));
  if (problem_.options.mc_error) attributes["draws"] = plan.draws;
  return attributes;
}

void Results::write(const Json& timings, const Reporter& reporter,
                    const std::function<void(const Tile&, const Images&)>& also_use) {
  const Posterior& posterior = problem_.posterior;
  const Comm& comm = posterior.machine().comm();
  const fs::path output = problem_.options.output;
  const Preview preview(problem_.geometry.output, posterior.channels());
  std::vector<SharedFile::Array> arrays;
  for (const auto& name : image_names())
    arrays.push_back({name, {posterior.channels()}, name == "flags" ? at::kByte : at::kFloat});
  if (!sampling_.draws().empty())
    arrays.push_back({"draws", {std::ssize(sampling_.draws()), posterior.channels()}});

  const bool replaces_a_result = comm.is_root() && fs::exists(hdf5_behind(output));
  ResultFile file(comm, output, problem_.geometry.output, arrays, preview.arrays());
  produce([&](const Tile& tile, const Images& images) {
    for (const auto& name : image_names()) file.put(name, tile.core, images.at(name));
    for (Index number = 0; const Field& draw : sampling_.draws()) {
      file.put("draws", tile.core,
               problem_.to_input(draw[tile]).masked_fill_(images.at("mean").isnan(), not_a_number),
               {number++, 0});
    }
    preview.put(file.file(), tile.core,
                at::stack({images.at("input"), images.at("mean"),
                           images.at("upper") - images.at("lower"), images.at("residual")}));
    also_use(tile, images);
  });
  Json all = attributes();
  all["timings"] = timings;
  file.finish(all, [&](HighFive::File& whole) {
    write_table(whole, "trace", sampling_.trace().table(), Trace::column_names());
    if (regions_.defined()) write_table(whole, "regions", regions_, region_columns);
  });
  comm.on_root([&] {
    if (replaces_a_result) {
      for (const fs::path& file_beside : companions_of(output)) fs::remove(file_beside);
    }
    write_preview(open_result(output), companion(output, "preview.png"));
    if (regions_.defined()) write_whole(companion(output, "regions.csv"), to_csv(regions_));
    if (problem_.plan.is_chain()) write_traces(companion(output, "trace.nc"), sampling_);
    if (format_of(output) != Format::hdf5) export_result(output, output, reporter);
  });
}

}  // namespace tessera
