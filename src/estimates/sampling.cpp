#include "estimates/sampling.hpp"

#include <bit>

#include "base/fused.hpp"

namespace tessera {
namespace {

/// Of the Monte Carlo error. Fixed, so that where a job stops does not depend on its layers.
constexpr Index draws_per_check = 4;

std::unique_ptr<Kernel> make_kernel(const Posterior& posterior, const Plan& plan,
                                    const Layout& layout) {
  if (plan.is_langevin()) return make_langevin(posterior, plan, layout);
  return (plan.denoises ? make_plug_and_play : make_split_gibbs)(posterior, plan, layout);
}

}  // namespace

Index Sampling::layers_for(const Plan& plan, const Tiling& tiling) {
  if (plan.is_chain()) return plan.chains;
  constexpr std::size_t enough_tasks = 32;
  const auto wanted = static_cast<Index>(std::bit_floor(enough_tasks / tiling.count()));
  return std::clamp<Index>(wanted, 1, std::min<Index>(plan.draws, 8));
}

Sampling::Sampling(const Posterior& posterior, Plan plan, Records records, Index layers)
    : posterior_(posterior),
      plan_(std::move(plan)),
      records_(records),
      layout_(posterior.machine(), posterior.tiling(),
              layers > 0 ? layers : layers_for(plan_, posterior.tiling()),
              posterior.layout->storage()),
      kernel_(make_kernel(posterior, plan_, layout_)),
      mean_(*posterior.layout, posterior.channels()),
      scatter_(*posterior.layout, posterior.channels()) {
  for (const Tile& tile : layout_.tiles()) {
    has_data_.push_back(!posterior.footprint || posterior.footprint->touches(tile.core.grown(
                                                    64 * posterior.optics->stride())));
  }
  for (Index layer = 0; layer < layout_.layers(); ++layer) {
    std::vector<Hyperedge> cores;
    for (const Tile& tile : posterior.layout->tiles()) cores.push_back({tile.core, layer});
    layers_.emplace_back(kernel_->image(), cores);
  }
}

double Sampling::done() const {
  const double current = ratio(counters_.sweep, plan_.length());
  return plan_.is_chain() ? current
                          : (static_cast<double>(counters_.draws) +
                             current * static_cast<double>(counters_.active_layers)) /
                                static_cast<double>(plan_.draws);
}

Sweep Sampling::next_sweep() {
  const bool chain = plan_.is_chain();
  const Index room = counters_.sweep == 0 ? layout_.layers() : counters_.active_layers;
  const Index check =
      plan_.mc_error > 0 ? round_up(counters_.draws + 1, draws_per_check) : plan_.draws;
  counters_.active_layers =
      chain ? plan_.chains
            : std::min({room, plan_.draws - counters_.draws, check - counters_.draws});
  Sweep sweep{plan_.step(counters_.sweep)};
  for (Index layer = 0; layer < counters_.active_layers; ++layer) {
    sweep.keys.push_back(NoiseKey(plan_.seed) / (chain ? layer : counters_.draws + layer));
  }
  for (const Tile& tile : layout_.tiles())
    sweep.is_active.push_back(has_data_[tile.slot] && tile.layer < counters_.active_layers);
  sweep.misfits.resize(layout_.tiles().size());
  return sweep;
}

void Sampling::advance() {
  Sweep sweep = next_sweep();
  kernel_->advance(sweep);
  trace_.record(sweep, plan_.is_chain() ? 0 : counters_.draws, kernel_->image(), posterior_.units);
  ++counters_.sweep;
  if (!sweep.gives_draw) return;
  record_draws();
  if (!plan_.is_chain()) counters_.sweep = 0;
  stop_if_precise();
}

double Sampling::mc_error() const {
  const Layout& layout = *posterior_.layout;
  const Tensor largest = posterior_.units.scale.max();
  const Tensor weight = (posterior_.units.scale / largest).square();
  ExactSums sums(2);
  for_each_tile(layout, {}, [&](const Tile& tile) {
    const Box part = tile.core & records_.output;
    if (part.empty()) return;
    // Tiles that are skipped for want of data have no scatter, and do not count.
    const Tensor scatter = crop(scatter_[tile], tile.core, part);
    sums.add(0, {scalar((weight * scatter).sum()), scalar((scatter > 0).sum())});
  });
  const auto totals = sums.total(layout.comm());
  const auto pairs = static_cast<double>(counters_.draws * (counters_.draws - 1));
  return scalar(largest) * std::sqrt(totals[0] / std::max(1.0, totals[1] * pairs));
}

void Sampling::stop_if_precise() {
  const bool is_due =
      counters_.sweep == 0 && counters_.draws > 0 && counters_.draws % draws_per_check == 0;
  if (plan_.mc_error > 0 && is_due && mc_error() <= plan_.mc_error) stop_at(counters_.draws);
}

void Sampling::add_to_moments(const Tile& tile, const Tensor& draw, Index count) {
  const auto share = static_cast<float>(ratio(1, count));
  const auto new_scatter = [share](const auto& value, const auto& mean, const auto& scatter) {
    return std::array{scatter + (1 - share) * (value - mean) * (value - mean)};
  };
  mean_.change(tile, [&](Tensor& mean) {
    if (count > 1)
      scatter_.change(tile, [&](Tensor& sum) { fuse_into(sum, new_scatter, draw, mean, sum); });
    mean.lerp_(draw, share);
  });
}

void Sampling::record_draws() {
  const Layout& layout = *posterior_.layout;
  const Tensor& least = posterior_.prior.lower_bound;
  for (Windows& layer : std::span(layers_).first(counters_.active_layers)) {
    std::optional<RegionSums> fluxes;
    if (records_.regions != nullptr) fluxes.emplace(*records_.regions, posterior_.channels());
    const Index count = ++counters_.draws;
    if (records_.draws) draws_.emplace_back(layout, posterior_.channels());
    for_each_tile(layout, {&layer}, [&](const Tile& tile) {
      const Tensor draw = least.defined() ? layer[tile.slot].clamp_min_(least) : layer[tile.slot];
      add_to_moments(tile, draw, count);
      if (records_.draws) draws_.back().set(tile, draw);
      if (fluxes) fluxes->add(tile, draw);
    });
    if (!fluxes) continue;
    const auto sums = to_vector(fluxes->total());
    if (layout.comm().is_root()) fluxes_.insert(fluxes_.end(), sums.begin(), sums.end());
  }
}

double Sampling::rehearse() {
  const Machine& machine = posterior_.machine();
  const double left = 1 - done();
  counters_ = {};
  const Sweep first = next_sweep();
  const Index mine = std::ranges::count(first.is_active, true);
  const Index tried = std::min<Index>(mine, Index{4} * machine.threads());
  constexpr Index rehearsed = 5;
  double seconds = 0;
  for (Index i = 0; i <= rehearsed; ++i) {
    counters_.sweep = i == 0 ? 0 : (2 * i - 1) * plan_.length() / (2 * rehearsed);
    Sweep sweep = next_sweep();
    // Spread over this rank's tiles, as those on the frame's edge cost more.
    for (Index slot = 0, seen = 0; slot < std::ssize(sweep.is_active); ++slot) {
      if (sweep.is_active[slot]) sweep.is_active[slot] = (++seen * tried) % mine < tried;
    }
    const Stopwatch clock;
    kernel_->advance(sweep);
    machine.synchronize();
    if (i > 0 && tried > 0)
      seconds += clock.seconds() * ratio(mine, tried) / rehearsed;  // The first warms up.
  }
  const Index rounds = plan_.is_chain() ? 1 : ceil_div(plan_.draws, layout_.layers());
  return left * machine.comm().max(seconds) * static_cast<double>(rounds * plan_.length());
}

State Sampling::fields() {
  State state = counters_.sweep > 0 ? kernel_->state() : State();
  if (counters_.draws > 0) state["mean"] = {&mean_};
  if (counters_.draws > 1) state["scatter"] = {&scatter_};
  for (Field& draw : draws_) state["draws"].push_back(&draw);
  return state;
}

void Sampling::resume_at(const Counters& counters) {
  counters_ = counters;
  mean_.clear();
  scatter_.clear();
  draws_.clear();
  while (records_.draws && std::ssize(draws_) < counters.draws)
    draws_.emplace_back(*posterior_.layout, posterior_.channels());
  for (const auto& [name, table] : tables()) table->clear();
}

}  // namespace tessera
