#include "problem/defaults.hpp"

#include "base/error.hpp"
#include "base/text.hpp"
#include "problem/geometry.hpp"
#include "solver/fading.hpp"

namespace tessera {
namespace {

Method method_named(const std::string& name) {
  const std::vector<std::string> known(method_names.begin(), method_names.end());
  const auto found = std::ranges::find(known, name);
  require(found != known.end(), "--method {}: use one of {}{}", name, fmt::join(known, ", "),
          suggestion(name, known));
  return static_cast<Method>(found - known.begin());
}

Index default_draws(const Plan& plan) {
  if (plan.method == Method::cycles) return plan.mc_error > 0 ? 256 : 8;
  return plan.method == Method::pnp_sgs ? 40 : 500;
}

Annealing choose_annealing(const Plan& plan, bool cautious) {
  if (plan.method == Method::admm) return cautious ? cautious_estimate : fitted_estimate;
  return cautious || plan.is_chain() ? cautious_draws : fitted_draws;
}

Annealing annealing_for_bright_sources(const Plan& plan, const Posterior& posterior,
                                       BrightSources sources, bool cautious) {
  constexpr double sharpest_of_all = 1000;
  const bool knows_any_level = std::isinf(posterior.prior.denoiser->traits().highest_level);
  if (cautious || plan.method != Method::cycles || !knows_any_level) {
    Annealing slow = choose_annealing(plan, /*cautious=*/true);
    slow.start = bright_draws.start;
    slow.sweeps_per_fold = 7;
    slow.sharpest = sharpest_of_all;
    return slow;
  }
  Annealing annealing = bright_draws;
  if (sources == BrightSources::on_busy_ground) {
    annealing.cool = fitted_draws.cool;
    annealing.hot = fitted_draws.hot;
    annealing.noise_limit = fitted_draws.noise_limit;
  }
  // Only its faint wings say how bright a saturated star is, and its peak lies far above the range.
  if (posterior.saturation.defined()) {
    annealing.sharpest = sharpest_of_all;
    annealing.start *= 10;
  }
  return annealing;
}

/// The final rho for each channel.
Tensor default_rho(const Plan& plan, const Posterior& posterior) {
  const Prior& prior = posterior.prior;
  if (prior.kind == PriorKind::network || plan.method == Method::cycles) {
    if (plan.is_chain()) return 2 * posterior.noise;
    // In heavy noise, a cycle needs room to anneal.
    return (plan.annealing.end * posterior.noise).clamp_max(posterior.noise.clamp_min(0.1));
  }
  // The size of a gradient under the prior. Splitting adds rho^2 to its variance.
  const Tensor typical =
      prior.kind == PriorKind::gaussian ? prior.weight.rsqrt() : 1 / prior.weight;
  if (plan.method == Method::sgs && prior.kind == PriorKind::gaussian) return 0 * typical;
  if (plan.method == Method::admm) return 0.7 * typical;
  if (plan.method == Method::pnp_sgs) return 0.2 * typical;
  if (prior.kind == PriorKind::gaussian) return 0.33 * typical;
  return (plan.is_langevin() ? 0.7 : 0.4) * typical;
}

void choose_rho(Plan& plan, const Options& options, const Posterior& posterior,
                bool has_bright_sources) {
  Tensor rho = default_rho(plan, posterior);
  const bool has_network = posterior.prior.kind == PriorKind::network;
  const double highest = has_network ? posterior.prior.denoiser->traits().highest_level : infinity;
  if (const auto given = to_number(options.rho)) {
    require(*given > 0 && std::isfinite(*given), "--rho {}: it must be positive", options.rho);
    rho = *given / posterior.units.scale;
    require(scalar(rho.max()) <= highest,
            "--rho {}: this prior was trained for at most {:.3g} on this image", options.rho,
            highest * scalar(posterior.units.scale.min()));
  } else if (!options.rho.empty()) {
    require(plan.denoises && has_network && posterior.prior.denoiser->traits().takes_level_map,
            "--rho {}: a map needs cycles, pnp-sgs or admm, and a network that takes a noise map",
            options.rho);
  }
  plan.rho = to_vector(rho.clamp_max(highest));
  const double share =
      has_bright_sources ? 1 : std::clamp(20 * scalar(posterior.noise.max()), 2.0 / 3, 1.0);
  plan.first_rho =
      std::min(highest, std::max(share * plan.annealing.start, std::ranges::max(plan.rho)));
}

/// Draws are cut off at a lower bound, so a wider tie would add flux to a ground that lies near it.
Tensor widest_tie_to_bound(const Posterior& posterior, const Survey& survey) {
  const Tensor darkest = per_channel(survey.least, posterior.noise.device());
  const Tensor clearance = posterior.units.to_standard(darkest) - posterior.prior.lower_bound;
  return 2 * posterior.noise + clearance.relu() / 8;
}

void choose_bound(Plan& plan, const Posterior& posterior, const Survey& survey) {
  const Prior& prior = posterior.prior;
  if (plan.denoises || !prior.lower_bound.defined()) return;
  const Tensor wanted = plan.rho.front() > 0 ? per_channel(plan.rho, posterior.noise.device())
                                             : 0.3 * prior.weight.rsqrt();
  const Tensor widest = widest_tie_to_bound(posterior, survey);
  // A narrow tie would hold bright pixels back, unless it tapers. An even one is quicker to solve
  // for, but only if the noise is even too.
  plan.bound_tapers = (plan.method == Method::sgs || plan.method == Method::spa) &&
                      (any_true(wanted > widest) || !posterior.is_even());
  plan.bound_rho =
      to_vector(plan.method == Method::admm
                    ? wanted
                    : at::minimum(wanted, plan.bound_tapers ? posterior.noise : widest));
}

/// Gaps fill in from their rims. Readings that are full or very noisy make gaps too, and so may an
/// operator that varies. A wide blur is as slow to undo.
bool settles_slowly(const Posterior& posterior, const Survey& survey) {
  constexpr Index short_reach = 10;
  return survey.deepest_hole > 1 || posterior.deviation || posterior.saturation.defined() ||
         posterior.optics->reach().longest() > short_reach || !posterior.optics->is_stationary();
}

void choose_lengths(Plan& plan, const Options& options, const Posterior& posterior,
                    const Survey& survey) {
  const double folds = std::log(plan.first_rho / std::max(1e-9, std::ranges::min(plan.rho)));
  const bool has_network = posterior.prior.kind == PriorKind::network;
  if (plan.denoises) {
    const Index fewest = settles_slowly(posterior, survey) ? plan.annealing.fewest_if_slow
                                                           : plan.annealing.fewest_sweeps;
    plan.sweeps = options.sweeps.value_or(
        std::max(fewest, std::lround(plan.annealing.sweeps_per_fold * folds)));
  } else if (plan.method == Method::admm) {
    plan.sweeps = options.sweeps.value_or(300);
  }
  if (plan.method == Method::cycles)
    plan.reverse_steps = std::max<Index>(1, options.reverse_steps.value_or(1));
  if (!plan.is_chain()) return;

  // Methods that mix more slowly thin more.
  const bool splits_prior = plan.rho.front() > 0;
  const bool splits_nothing =
      !splits_prior && plan.bound_rho.empty() && posterior.likelihood->is_gaussian();
  const std::map<Method, Index> thinning{{Method::pnp_sgs, has_network ? 1 : 3},
                                         {Method::sgs, splits_prior ? 2 : 1},
                                         {Method::spa, 4},
                                         {Method::ula, 5},
                                         {Method::myula, 8},
                                         {Method::mala, 20}};
  plan.thin = options.thin.value_or(thinning.at(plan.method));
  plan.burn_in =
      options.burn_in.value_or(plan.method == Method::pnp_sgs && has_network ? plan.sweeps
                               : splits_nothing ? 10
                                                : 100 * thinning.at(plan.method));
  if (plan.method != Method::pnp_sgs) return;
  plan.sweeps = std::clamp<Index>(plan.sweeps, 1, std::max<Index>(1, plan.burn_in));
  plan.reverse_steps = std::max<Index>(1, options.reverse_steps.value_or(has_network ? 3 : 8));
  // A learned prior drifts at one rho. Whoever fixes rho asks for that chain and no other.
  plan.reanneal = options.reanneal.value_or(has_network && options.rho.empty() ? 8 : 0);
  plan.wavelet_start = options.wavelet_start;
  plan.early_stop = options.early_stop;
}

Index choose_halo(const Plan& plan, const Posterior& posterior, bool has_lost_pixels) {
  const Operator& optics = *posterior.optics;
  const Index reach = optics.reach().longest();
  const Index usual = halo_for(optics.reach());
  const Index most = 2 * usual + 64;
  if (plan.method == Method::cycles || plan.is_langevin()) return round_up(usual, optics.stride());

  const Tensor tie = plan.rho.front() > 0 ? per_channel(plan.rho, posterior.noise.device())
                                          : posterior.prior.weight.rsqrt();
  const Tensor sharpness = tie / posterior.noise;
  // The inverse of the precision fades slowly if the data are sharp, or if a gradient's tie is.
  double halo = 2 * static_cast<double>(reach) * std::sqrt(scalar(sharpness.max()));
  if (!plan.denoises && !has_lost_pixels && posterior.is_even() && optics.stride() == 1) {
    // Along the frame's edge it fades more slowly than can be measured inside.
    const Index least = std::min(std::max<Index>({16, 3 * reach, ceil_index(halo)}), most);
    // Only the few pixels by a seam have all of its error.
    constexpr double tolerance = 4 * chain_tolerance;
    const Index widest = std::min(most, reach + posterior.tiling().domain().size().longest());
    return posterior.layout->comm().ask_root(
        [&] { return std::max(least, halo_for_fading(optics, sharpness, tolerance, widest)); });
  }
  if (!plan.denoises) halo = std::max({halo, 32.0, 8 / scalar(sharpness.min())});
  return round_up(std::clamp(ceil_index(halo), usual, most), optics.stride());
}

}  // namespace

Plan outline_plan(const Options& options, PriorKind prior) {
  const bool has_network = prior == PriorKind::network;
  const Method method = method_named(!options.method.empty() ? options.method
                                     : has_network           ? "cycles"
                                                             : "sgs");
  const bool needs_denoiser = method == Method::cycles || method == Method::pnp_sgs;
  const bool needs_energy = !needs_denoiser && method != Method::ula && method != Method::admm;
  require(!needs_denoiser || prior != PriorKind::total_variation,
          "--method {} needs a denoiser; with --prior tv, use sgs", name_of(method));
  require(!needs_energy || !has_network,
          "--method {} needs a prior with an energy; add --prior tv or --prior gaussian",
          name_of(method));
  require(!options.nonnegative || (method != Method::ula && method != Method::mala),
          "--method {} cannot keep --nonnegative; use myula or sgs", name_of(method));
  require(!options.mc_error || method == Method::cycles,
          "--mc-error needs --method cycles; a chain's error is told at its end, and --draws "
          "extends it");
  Plan plan{.method = method,
            .denoises = needs_denoiser || (method == Method::admm && has_network),
            .seed = options.seed,
            .mc_error = options.mc_error.value_or(0)};
  plan.draws = method == Method::admm ? 1 : options.draws.value_or(default_draws(plan));
  plan.chains = plan.is_chain() ? options.chains.value_or(1) : 1;
  return plan;
}

void complete_plan(Plan& plan, Options& options, const Posterior& posterior, const Survey& survey,
                   BrightSources sources, const Reporter& reporter) {
  require(!plan.is_langevin() || posterior.likelihood->is_gaussian(),
          "--method {} needs Gaussian noise; for few photons, saturation or outliers use sgs, spa, "
          "cycles or pnp-sgs",
          name_of(plan.method));
  const bool cautious = options.cautious || posterior.prior.kind != PriorKind::network;
  const bool has_bright_sources = sources != BrightSources::none;
  plan.annealing = has_bright_sources
                       ? annealing_for_bright_sources(plan, posterior, sources, cautious)
                       : choose_annealing(plan, cautious);
  choose_rho(plan, options, posterior, has_bright_sources);
  choose_bound(plan, posterior, survey);
  choose_lengths(plan, options, posterior, survey);
  plan.halo = choose_halo(plan, posterior, survey.deepest_hole > 0 || posterior.footprint);

  const auto settle = [&](const char* name, std::optional<Index>& option, bool applies,
                          Index value) {
    if (option && !applies)
      reporter.say("--{} has no meaning for {}, and is ignored", name, name_of(plan.method));
    option = applies ? std::optional(value) : std::nullopt;
  };
  const bool is_pnp_sgs = plan.method == Method::pnp_sgs;
  options.method = name_of(plan.method);
  settle("draws", options.draws, plan.method != Method::admm, plan.draws);
  settle("sweeps", options.sweeps, is_pnp_sgs || !plan.is_chain(), plan.sweeps);
  settle("reverse-steps", options.reverse_steps, is_pnp_sgs || plan.method == Method::cycles,
         plan.reverse_steps);
  settle("burn-in", options.burn_in, plan.is_chain(), plan.burn_in);
  settle("thin", options.thin, plan.is_chain(), plan.thin);
  settle("chains", options.chains, plan.is_chain(), plan.chains);
  settle("reanneal", options.reanneal, is_pnp_sgs, plan.reanneal);
}

}  // namespace tessera
