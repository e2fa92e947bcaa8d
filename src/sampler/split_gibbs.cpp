#include <list>

#include "base/timings.hpp"
#include "sampler/data_term.hpp"

namespace tessera {
namespace {

class SplitGibbs : public Kernel {
 public:
  SplitGibbs(const Posterior& posterior, const Plan& plan, const Layout& layout)
      : posterior_(posterior),
        plan_(plan),
        layout_(layout),
        gradient_(make_gradient(layout.tiling().domain())),
        x_(layout, posterior.channels()),
        next_(layout, posterior.channels()),
        data_(posterior, plan, x_),
        solver_(posterior.optics, plan.is_chain() ? chain_tolerance : 0.001),
        x_windows_(x_, layout, data_.shape()) {
    const Prior& prior = posterior.prior;
    const Tensor rho = per_channel(plan.rho, layout.machine().device());
    if (plan.rho.front() > 0)
      add_split("gradient", gradient_, prior.potential, rho.repeat({2, 1, 1}));
    if (prior.lower_bound.defined()) {
      add_split("bounded", make_binning(1), make_lower_bound(prior.lower_bound),
                plan.rho.front() > 0 ? rho : 0.3 * prior.weight.rsqrt());
    }
  }

  void advance(Sweep& sweep) override {
    if (sweep.sweep == 0) data_.start(sweep, x_);
    sweep.reflects = is_over_relaxed() && sweep.sweep % 2 == 1;
    data_.update(sweep);
    std::vector<Windows*> inputs{&x_windows_};
    for (auto& [split, rho] : factors_) {
      split.update(sweep);
      inputs.push_back(&split.targets());
    }
    sweep.for_each(layout_, data_.with_inputs(inputs),
                   [&](const Tile& tile) { x_step(sweep, tile); });
    std::swap(x_, next_);
  }

  const Field& image() const override { return x_; }

  State state() override {
    State state{{"x", {&x_}}};
    for (auto& factor : factors_) factor.split.add_to(state);
    data_.add_to(state);
    return state;
  }

  void release_scratch() override { next_.clear(); }

 private:
  struct Factor {
    Factor(Split::Definition definition, const Field& x, const Tensor& tie)
        : split(std::move(definition), x), rho(split.x_rho(tie)) {}

    Split split;
    Tensor rho;
  };

  void add_split(const char* name, const OperatorPointer& op, const PotentialPointer& potential,
                 const Tensor& rho) {
    const auto on = [=](const Tile&) { return Split::Local{potential, rho}; };
    factors_.emplace_back(Split::Definition{name, op, rho.size(0), on, data_.shape(), plan_.method},
                          x_, rho);
  }

  /// Then every other sweep reflects, and the rest overshoot. Where variables are tied closely, the
  /// chain keeps its direction, and does not wander. With no split, its draws are independent.
  bool is_over_relaxed() const {
    return plan_.is_chain() && (!factors_.empty() || data_.is_split());
  }

  /// The correlation of the new x with the old, given the other variables. The start may lie very
  /// far out, so the first sweep forgets it.
  double swing_in(const Sweep& sweep) const {
    return sweep.reflects ? -1 : is_over_relaxed() && sweep.sweep > 0 ? -0.4 : 0;
  }

  void x_step(Sweep& sweep, const Tile& tile) {
    const PhaseTimer timer(Phase::x_step);
    const Window window = data_.window(tile);
    const Readings readings = data_.readings(tile);
    const Tensor start = x_windows_[tile.slot];
    GaussianData data = data_.gaussian(tile, readings, start, 0 * posterior_.noise);
    std::vector<Quadratic> terms;
    for (const auto& [split, rho] : factors_)
      terms.push_back({&split.op(), rho.pow(-2), split.targets()[tile.slot]});
    if (plan_.rho.front() == 0) {
      const Tensor weight = posterior_.prior.weight.repeat({2, 1, 1});
      terms.push_back({gradient_.get(), weight,
                       at::zeros_like(weight).expand({-1, start.size(1), start.size(2)})});
    }
    const double swing = swing_in(sweep);
    if (plan_.is_chain() && !sweep.reflects) {
      // With the swing, this much noise leaves x its whole variance.
      const double share = std::sqrt((1 + swing) / (1 - swing));
      Dice dice(sweep.key(tile) / "x");
      perturb(data.target, share * data.variance.sqrt(), dice.key(), window.box);
      for (auto& term : terms)
        perturb(term.target, share * term.weight.rsqrt(), dice.key(), window.box);
    }
    const auto [x, model] = solver_.solve(start, terms, data, window);
    const Tensor core = crop(x, window.box, tile.core);
    next_.set(tile, swing == 0 ? core : core.lerp_(crop(start, window.box, tile.core), swing));
    sweep.misfits[tile.slot] = data_.misfit(tile, readings, model);
  }

  const Posterior& posterior_;
  const Plan& plan_;
  const Layout& layout_;
  OperatorPointer gradient_;
  Field x_;
  Field next_;
  DataTerm data_;
  GaussianSolver solver_;
  Windows x_windows_;
  std::list<Factor> factors_;  // A Split must not move.
};

}  // namespace

std::unique_ptr<Kernel> make_split_gibbs(const Posterior& posterior, const Plan& plan,
                                         const Layout& layout) {
  return std::make_unique<SplitGibbs>(posterior, plan, layout);
}

}  // namespace tessera
