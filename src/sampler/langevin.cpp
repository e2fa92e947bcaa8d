#include "base/filters.hpp"
#include "networks/tiled.hpp"
#include "sampler/data_term.hpp"

namespace tessera {
namespace {

/// MALA's blocks: the middles of the cells of a lattice. No term of the energy touches two of them,
/// so each is accepted by itself, and the step need not shrink as the image grows.
struct Blocks {
  Index border;
  Index cell;

  explicit Blocks(const Operator& optics)
      : border(std::max<Index>(1, optics.reach().longest() + optics.stride() - 1)),
        cell(2 * border + std::max<Index>(4, border)) {}

  Index side() const { return cell - 2 * border; }

  /// The whole cells round `core`, on the lattice with a corner at `shift`.
  Box cells_round(const Box& core, Size shift) const {
    return core.shifted(-shift.rows, -shift.cols)
        .coarsened(cell)
        .refined(cell)
        .shifted(shift.rows, shift.cols);
  }

  Tensor mask(const Box& cells, at::Device device) const {
    const Tensor one = at::constant_pad_nd(at::ones({1, side(), side()}, device),
                                           {border, border, border, border});
    return one.repeat({1, cells.rows() / cell, cells.cols() / cell});
  }
};

class Langevin : public Kernel {
 public:
  Langevin(const Posterior& posterior, const Plan& plan, const Layout& layout)
      : posterior_(posterior),
        plan_(widened(plan, posterior)),
        layout_(layout),
        rho_(per_channel(plan.rho, layout.machine().device())),
        bound_rho_(per_channel(plan.bound_rho, rho_.device())),
        blocks_(*posterior.optics),
        gradient_(make_gradient(layout.tiling().domain())),
        x_(layout, posterior.channels()),
        next_(layout, posterior.channels()),
        data_(posterior, plan_, x_),
        x_windows_(x_, layout, data_.shape()) {
    if (posterior.prior.kind == PriorKind::network) {
      denoiser_.emplace(posterior.prior.denoiser, layout.tiling().domain(),
                        TiledDenoiser::Mode::sampling);
    }
    step_ = 1 / steepest_curvature();
    if (plan.method == Method::mala)
      step_ *= 2 / std::cbrt(square(static_cast<double>(blocks_.side())));
  }

  void advance(Sweep& sweep) override {
    if (sweep.sweep == 0) data_.start(sweep, x_);
    sweep.for_each(layout_, {&x_windows_}, [&](const Tile& tile) {
      const Readings readings = data_.readings(tile);
      const Point here = evaluate(x_windows_[tile.slot], readings, data_.window(tile).box);
      next_.set(tile, plan_.method == Method::mala ? adjusted_move(sweep, tile, here, readings)
                                                   : move(sweep, tile, here));
      sweep.misfits[tile.slot] = data_.misfit(tile, readings, here.model);
    });
    std::swap(x_, next_);
  }

  const Field& image() const override { return x_; }
  State state() override { return {{"x", {&x_}}}; }
  void release_scratch() override { next_.clear(); }

 private:
  struct Point {
    Tensor x;
    Tensor model;
    Tensor slope;   // Of the energy, without a network's part.
    Tensor energy;  // Spread over the pixels. Only for MALA.
  };

  /// A move reads exactly this far, so tiles cost no accuracy.
  static Plan widened(Plan plan, const Posterior& posterior) {
    const Blocks blocks(*posterior.optics);
    plan.halo = 2 * blocks.border + (plan.method == Method::mala ? blocks.cell : 0);
    if (posterior.prior.kind == PriorKind::network) {
      const DenoiserTraits& traits = posterior.prior.denoiser->traits();
      plan.halo = std::max(plan.halo, std::max(traits.halo, traits.patch) + 2 * traits.stride);
    }
    return plan;
  }

  /// Whether the potential is replaced by its Moreau envelope, at least to choose a direction.
  bool smooths() const {
    return plan_.method == Method::myula || posterior_.prior.kind == PriorKind::total_variation;
  }

  /// Collective. A bound on the energy's second derivative, for each channel.
  Tensor steepest_curvature() const {
    const Tensor weights = at::zeros({std::ssize(layout_.tiles()) + 1, posterior_.channels()});
    for_each_tile(layout_, {}, [&](const Tile& tile) {
      const Readings readings = data_.readings(tile);
      weights[tile.slot].copy_(
          (readings.seen / posterior_.likelihood->variance(readings, readings.value)).amax({1, 2}));
    });
    std::vector<double> heaviest = to_vector(weights.amax(0));
    layout_.comm().max(heaviest);
    const Prior& prior = posterior_.prior;
    const Tensor stiffness = rho_.pow(-2);
    const Tensor own = denoiser_
                           ? 2 * stiffness
                           : 8 * (prior.kind == PriorKind::gaussian ? prior.weight : stiffness);
    return per_channel(heaviest, rho_.device()) /
               square(static_cast<double>(posterior_.optics->stride())) +
           own + (prior.lower_bound.defined() ? bound_rho_.pow(-2) : 0 * stiffness);
  }

  Point evaluate(const Tensor& x, const Readings& readings, const Box& window) const {
    const Operator& optics = *posterior_.optics;
    const Likelihood& likelihood = *posterior_.likelihood;
    const Prior& prior = posterior_.prior;
    Point point{.x = x, .model = optics.apply(x, window)};
    point.slope =
        optics.adjoint(readings.seen * likelihood.gradient(readings, point.model), window);
    if (prior.lower_bound.defined())
      point.slope -= (prior.lower_bound - x).relu_() / bound_rho_.square();
    if (denoiser_) return point;

    const Tensor differences = gradient_->apply(x, window);
    const Tensor rho = rho_.repeat({2, 1, 1});
    point.slope += gradient_->adjoint(
        smooths() ? (differences - prior.potential->prox({differences, rho})) / rho.square()
                  : prior.potential->gradient(differences),
        window);
    if (plan_.method == Method::mala) {
      const Tensor misfit = readings.seen * likelihood.energy(readings, point.model);
      point.energy = prior.potential->energy(differences) +
                     repeat_pixels(misfit, optics.stride()) / (optics.stride() * optics.stride());
    }
    return point;
  }

  /// Each step takes the mean of its noise and the next's (Leimkuhler and Matthews, 2013). For a
  /// Gaussian, that removes the bias of the step's length.
  Tensor move(const Sweep& sweep, const Tile& tile, const Point& here) const {
    const Box window = data_.window(tile).box;
    const Tensor x = crop(here.x, window, tile.core);
    Tensor slope = crop(here.slope, window, tile.core);
    if (denoiser_) {
      const Tensor clean = (*denoiser_)(crop(here.x, window, denoiser_->window(tile.core)), rho_,
                                        tile.core, sweep.key(tile) / "call");
      slope = slope + (x - clean) / rho_.square();
    }
    const auto noise = [&](Index ahead) {
      return (sweep.keys[tile.layer] / (sweep.sweep + ahead)).normal_like(x, tile.core);
    };
    return x - step_ * slope + (step_ / 2).sqrt() * (noise(0) + noise(1));
  }

  Tensor adjusted_move(const Sweep& sweep, const Tile& tile, const Point& here,
                       const Readings& readings) const {
    const Box window = data_.window(tile).box;
    Dice dice(sweep.key(tile));
    const Size shift{dice.below(blocks_.cell), dice.below(blocks_.cell)};
    const Box cells = blocks_.cells_round(tile.core, shift);
    const Box movable = cells & layout_.tiling().domain();
    const Tensor mask =
        reframe(crop(blocks_.mask(cells, rho_.device()), cells, movable), movable, window, 0);

    const Tensor noise = dice.key().normal_like(here.x, window);
    const Tensor change = mask * ((2 * step_).sqrt() * noise - step_ * here.slope);
    const Point there = evaluate(here.x + change, readings, window);
    const Tensor noise_back = (step_ * there.slope - change) / (2 * step_).sqrt();
    const Tensor gain =
        here.energy - there.energy + mask * (noise.square() - noise_back.square()) / 2;

    const Tensor odds =
        shrink(reframe(gain, window, cells, 0), blocks_.cell) * (blocks_.cell * blocks_.cell);
    const Box lattice = cells.shifted(-shift.rows, -shift.cols).coarsened(blocks_.cell);
    const Tensor accepted = dice.key().uniform_like(odds, lattice).log_().lt_(odds);
    return crop(here.x, window, tile.core) +
           crop(change, window, tile.core) *
               crop(repeat_pixels(accepted, blocks_.cell), cells, tile.core);
  }

  const Posterior& posterior_;
  Plan plan_;
  const Layout& layout_;
  Tensor rho_;
  Tensor bound_rho_;
  Blocks blocks_;
  OperatorPointer gradient_;
  Field x_;
  Field next_;
  DataTerm data_;
  Windows x_windows_;
  std::optional<TiledDenoiser> denoiser_;
  Tensor step_;
};

}  // namespace

std::unique_ptr<Kernel> make_langevin(const Posterior& posterior, const Plan& plan,
                                      const Layout& layout) {
  return std::make_unique<Langevin>(posterior, plan, layout);
}

}  // namespace tessera
