#include <list>

#include "base/timings.hpp"
#include "factors/bounds.hpp"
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
    if (plan.rho.front() > 0) split_gradient();
    if (posterior.prior.lower_bound.defined()) split_bound();
  }

  void advance(Sweep& sweep) override {
    if (sweep.sweep == 0) data_.start(sweep, x_);
    sweep.reflects = is_over_relaxed() && sweep.sweep % 2 == 1;
    data_.update(sweep);
    std::vector<Windows*> inputs{&x_windows_};
    for (Split& split : splits_) {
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
    for (Split& split : splits_) split.add_to(state);
    data_.add_to(state);
    return state;
  }

  void release_scratch() override { next_.clear(); }

 private:
  void split_gradient() {
    const Tensor rho = per_channel(plan_.rho, layout_.machine().device()).repeat({2, 1, 1});
    const auto on = [this, rho](const Step&, const Tile&) {
      return Split::Local{posterior_.prior.potential, rho};
    };
    splits_.emplace_back(
        Split::Definition{"gradient", gradient_, rho.size(0), on, data_.shape(), plan_.method}, x_);
  }

  void split_bound() {
    const Tensor rho = per_channel(plan_.bound_rho, layout_.machine().device());
    const PotentialPointer bound =
        (plan_.bound_tapers ? make_tapering_bound : make_lower_bound)(posterior_.prior.lower_bound);
    const auto on = [this, rho, bound](const Step& step, const Tile&) {
      return Split::Local{bound, plan_.bound_slack(step) * rho};
    };
    // An auxiliary variable would hide z's height from the x-step.
    const Method method = plan_.bound_tapers ? Method::sgs : plan_.method;
    splits_.emplace_back(
        Split::Definition{"bounded", make_binning(1), rho.size(0), on, data_.shape(), method}, x_);
  }

  /// Then every other sweep reflects, and the rest overshoot. Where variables are tied closely, the
  /// chain keeps its direction, and does not wander. With no split, its draws are independent.
  bool is_over_relaxed() const {
    return plan_.is_chain() && (!splits_.empty() || data_.is_split());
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
    for (const Split& split : splits_) terms.push_back(split.tie(sweep, tile));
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
    // Until stars have gathered, the system is ill-conditioned, and its solution is soon forgotten.
    const bool is_rough = plan_.bound_slack(sweep) > 1;
    const Move move = solver_.solve(start, terms, data, window, is_rough);
    const auto core = [&](const Tensor& image) { return crop(image, window.box, tile.core); };
    next_.change(tile,
                 [&](Tensor& x) { at::add_out(x, core(start), core(move.change), 1 - swing); });
    sweep.misfits[tile.slot] = data_.misfit(tile, readings, move.model);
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
  std::list<Split> splits_;  // A Split must not move.
};

}  // namespace

std::unique_ptr<Kernel> make_split_gibbs(const Posterior& posterior, const Plan& plan,
                                         const Layout& layout) {
  return std::make_unique<SplitGibbs>(posterior, plan, layout);
}

}  // namespace tessera
