#include "base/timings.hpp"
#include "networks/tiled.hpp"
#include "sampler/data_term.hpp"
#include "sampler/flux.hpp"

namespace tessera {
namespace {

class PlugAndPlay : public Kernel {
 public:
  PlugAndPlay(const Posterior& posterior, const Plan& plan, const Layout& layout)
      : posterior_(posterior),
        plan_(plan),
        layout_(layout),
        final_rho_(per_channel(plan.rho, layout.machine().device())),
        x_(layout, posterior.channels()),
        z_(layout, posterior.channels()),
        extra_(layout, posterior.channels()),
        data_(posterior, plan, x_),
        solver_(posterior.optics, plan.is_chain() ? chain_tolerance : 0.05),
        denoiser_(posterior.prior.denoiser, layout.tiling().domain(),
                  TiledDenoiser::Mode::sampling),
        z_windows_(z_, layout, data_.shape()),
        x_windows_(x_, layout, [&](const Box& core) { return denoiser_.window(core); }) {
    if (!posterior.rho) return;
    const auto both = [&](const Box& core) {
      return hull(data_.shape()(core), denoiser_.window(core));
    };
    rho_windows_.emplace(*posterior.rho, layout, both, not_a_number).fetch();
  }

  void advance(Sweep& sweep) override {
    if (sweep.sweep == 0) {
      data_.start(sweep, z_);
      if (data_.is_split())
        sweep.for_each(layout_, {}, [&](const Tile& tile) { x_.set(tile, z_[tile]); });
      data_.update(sweep);
    }
    x_step(sweep);
    data_.update(sweep);
    z_step(sweep);
    if (!sweep.gives_draw)
      carry_over(sweep);
    else if (fits_fluxes())
      fit_fluxes(sweep);
  }

  const Field& image() const override { return z_; }

  State state() override {
    State state{{"z", {&z_}}};
    if (has_dual()) state["u"] = {&x_};
    if (averages()) state["average"] = {&extra_};
    data_.add_to(state);
    return state;
  }

  void release_scratch() override { x_.clear(); }

 private:
  bool averages() const { return plan_.annealing.averaged > 1; }
  bool has_dual() const { return plan_.annealing.hot.dual != 0; }
  /// Under even noise rho ends near it everywhere, and the network knows faint fluxes better.
  bool fits_fluxes() const {
    return !plan_.is_chain() && posterior_.prior.lower_bound.defined() &&
           (posterior_.likelihood->follows_level() || posterior_.deviation);
  }

  Tensor rho_on(const Tile& tile, const Box& box, double cooled) const {
    Tensor last = final_rho_;
    if (rho_windows_) {
      const Tensor map = crop((*rho_windows_)[tile.slot], rho_windows_->box(tile.slot), box) /
                         posterior_.units.scale;
      last = at::where(map.isnan(), final_rho_, map);
    }
    return at::maximum(last, std::pow(plan_.first_rho, 1 - cooled) * last.pow(cooled));
  }

  void x_step(Sweep& sweep) {
    const Gains gains = plan_.gains(sweep.cooled);
    sweep.for_each(layout_, data_.with_inputs({&z_windows_}), [&](const Tile& tile) {
      const PhaseTimer timer(Phase::x_step);
      const Window window = data_.window(tile);
      const Tensor rho = rho_on(tile, window.box, sweep.cooled);
      const Readings readings = data_.readings(tile);
      Tensor centre = z_windows_[tile.slot];
      GaussianData data = data_.gaussian(tile, readings, centre, channel_mean(rho) / 4);
      if (sweep.cooled < 1) {
        data.variance =
            data.variance.clamp_min((channel_mean(rho) / plan_.annealing.sharpest).square());
      }
      if (gains.z_noise > 0) {
        perturb(centre, gains.z_noise * rho, sweep.key(tile) / "z", window.box,
                plan_.annealing.noise_limit);
      }
      if (gains.data_noise > 0)
        perturb(data.target, gains.data_noise * data.variance.sqrt(), sweep.key(tile) / "data",
                window.box);
      data.variance = data.variance * gains.data_variance;
      const auto [x, model] = solver_.solve_near(centre, rho, data, window);
      const Tensor core =
          crop(centre, window.box, tile.core).lerp(crop(x, window.box, tile.core), gains.overshoot);
      x_.set(tile, has_dual() && sweep.sweep > 0 ? core.add_(x_[tile]) : core);
      sweep.misfits[tile.slot] = data_.misfit(tile, readings, model);
    });
  }

  /// The reverse diffusion from noise level rho to none. It takes ancestral steps on a geometric
  /// ladder, each toward the denoised image extrapolated from the last two, so it is second order.
  void z_step(const Sweep& sweep) {
    const Index rungs = plan_.rungs(sweep);
    const Index calls = plan_.calls(sweep);
    const double fall =
        rungs > 1 ? std::pow(1.5 * static_cast<double>(rungs), -1 / static_cast<double>(rungs - 1))
                  : 0;
    const std::vector<double> measured =
        plan_.wavelet_start ? measure_noise(sweep) : std::vector<double>();
    for (Index call = 0; call < calls; ++call) {
      if (call > 0) std::swap(x_, z_);
      sweep.for_each(layout_, {&x_windows_}, [&](const Tile& tile) {
        const Box& window = x_windows_.box(tile.slot);
        const NoiseKey key = sweep.key(tile) / "call" / call;
        const Tensor noisy = x_windows_[tile.slot];
        const Tensor rho = measured.empty() ? rho_on(tile, window, sweep.cooled)
                                            : at::full_like(final_rho_, measured[tile.layer]);
        const Tensor level = std::pow(fall, call) * rho;
        const Tensor clean = denoiser_(noisy, level, tile.core, key);
        if (call + 1 == calls) return z_.set(tile, finished(sweep, tile, clean));
        const Tensor aim = call == 0 ? clean : clean.lerp(extra_[tile], -0.5);
        extra_.set(tile, clean);
        Tensor next = aim.lerp(crop(noisy, window, tile.core), square(fall));
        perturb(next,
                fall * std::sqrt(1 - square(fall)) *
                    (level.size(2) > 1 ? crop(level, window, tile.core) : level),
                key / "noise", tile.core);
        z_.set(tile, next);
      });
    }
  }

  Tensor finished(const Sweep& sweep, const Tile& tile, const Tensor& denoised) {
    const Tensor& least = posterior_.prior.lower_bound;
    Tensor z = least.defined() ? at::maximum(denoised, least) : denoised;
    const Index averaged =
        sweep.sweep + 1 - std::max<Index>(0, plan_.sweeps - plan_.annealing.averaged);
    if (!averages() || averaged < 1) return z;
    extra_.set(tile, extra_[tile].lerp(z, ratio(1, averaged)));
    return sweep.gives_draw ? extra_[tile] : z;
  }

  void fit_fluxes(const Sweep& sweep) {
    const double data_noise = plan_.gains(sweep.cooled).data_noise;
    sweep.for_each(layout_, {&z_windows_}, [&](const Tile& tile) {
      const PhaseTimer timer(Phase::x_step);
      const Box& window = z_windows_.box(tile.slot);
      const Readings readings = data_.readings(tile);
      const Tensor jitter =
          data_noise * (sweep.key(tile) / "data").normal_like(readings.value, window);
      const Tensor fitted =
          with_fluxes_fitted(posterior_, z_windows_[tile.slot], readings, jitter, window);
      x_.set(tile, crop(fitted, window, tile.core));
    });
    std::swap(x_, z_);
  }

  /// Hands the next sweep its shares of the noise that the last call removed.
  void carry_over(const Sweep& sweep) {
    const Gains next = plan_.gains(sweep.cooled_next);
    if (next.kept == 0 && next.dual == 0) return;
    sweep.for_each(layout_, {}, [&](const Tile& tile) {
      const Tensor removed = (x_[tile] - z_[tile])
                                 .mul_(rho_on(tile, tile.core, sweep.cooled_next) /
                                       rho_on(tile, tile.core, sweep.cooled));
      z_.set(tile, z_[tile].add(removed, next.kept - next.dual));
      if (has_dual()) x_.set(tile, removed.mul_(next.dual));
    });
  }

  /// For each layer, the deviation of x's noise from the median of its finest diagonal wavelets.
  std::vector<double> measure_noise(const Sweep& sweep) const {
    constexpr Index bins = 1024;
    constexpr double octaves = 32;
    const Tensor counts =
        at::zeros({std::ssize(layout_.tiles()), layout_.layers(), bins}, at::kLong);
    sweep.for_each(layout_, {}, [&](const Tile& tile) {
      const Tensor across = x_[tile].diff(1, 2).slice(2, 0, std::nullopt, 2);
      const Tensor wavelets = across.diff(1, 1).slice(1, 0, std::nullopt, 2).abs() / 2;
      const Tensor bin = ((wavelets.log2() / octaves + 1) * bins).clamp(0, bins - 1).to(at::kLong);
      counts[tile.slot][tile.layer].copy_(at::bincount(bin.flatten(), {}, bins));
    });
    const Tensor total = counts.sum(0).contiguous();
    layout_.comm().sum(elements<Index>(total));
    const Tensor median = (2 * total.cumsum(1) < total.sum(1, true)).sum(1) + 0.5;
    return to_vector((at::exp2((median / bins - 1) * octaves) / 0.6745)
                         .clamp_max(posterior_.prior.denoiser->traits().highest_level));
  }

  const Posterior& posterior_;
  const Plan& plan_;
  const Layout& layout_;
  Tensor final_rho_;
  Field x_;      // Between sweeps, the dual variable.
  Field z_;      // Between sweeps, what the next x-step pulls toward.
  Field extra_;  // ADMM's average, or the last denoised image of a reverse diffusion.
  DataTerm data_;
  GaussianSolver solver_;
  TiledDenoiser denoiser_;
  Windows z_windows_;
  Windows x_windows_;
  std::optional<Windows> rho_windows_;
};

}  // namespace

std::unique_ptr<Kernel> make_plug_and_play(const Posterior& posterior, const Plan& plan,
                                           const Layout& layout) {
  return std::make_unique<PlugAndPlay>(posterior, plan, layout);
}

}  // namespace tessera
