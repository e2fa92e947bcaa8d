#include "solver/gaussian_solver.hpp"

#include <numbers>

namespace tessera {
namespace {

constexpr Index rough_iterations = 100;

/// 0 on the outer `rim` pixels at each end, then a squared sine over `ramp` pixels, then 1.
Tensor taper(Index length, double rim, double ramp, const at::TensorOptions& options) {
  const Tensor place = at::arange(length, options) + 0.5;
  const Tensor rise = ((at::minimum(place, length - place) - rim) / ramp).clamp_(0, 1);
  return (rise * (std::numbers::pi / 2)).sin_().square_();
}

}  // namespace

Tensor GaussianSolver::tapered(const Tensor& residual, const Window& window) const {
  const Index stride = window.box.rows() / residual.size(1);
  const auto along = [&](Index axis, Index reach, Index halo) {
    return taper(residual.size(axis), ratio(reach, stride), ratio(halo - reach, 2 * stride),
                 residual.options());
  };
  return residual
      .mul_(along(1, optics_->reach().rows, window.core.top - window.box.top).unsqueeze(1))
      .mul_(along(2, optics_->reach().cols, window.core.left - window.box.left));
}

Tensor GaussianSolver::data_spectrum(const Tensor& like, const Box& window) const {
  const auto make = [&] { return power_of(*optics_, like, window); };
  return optics_->is_stationary() ? data_spectra_.get(window.size(), like.device(), make) : make();
}

double GaussianSolver::tolerance_for(const Tensor& unknowns) const {
  return tolerance_ * std::sqrt(static_cast<double>(unknowns.numel()));
}

// x = centre + rho^2 H' p, where (H rho^2 H' + variance) p = target - H centre on the seen pixels.
Solution GaussianSolver::solve_near(const Tensor& centre, const Tensor& rho,
                                    const GaussianData& data, const Window& window) const {
  const Box& box = window.box;
  const Tensor spread = rho.square();
  const Tensor residual = data.target - optics_->apply(centre, box);
  const auto through = [&](const Tensor& p) {
    return optics_->apply(spread * optics_->adjoint(p, box), box);
  };

  const Tensor pull = [&] {
    if (optics_->is_disjoint())
      return residual.mul_(data.seen).div_(through(at::ones_like(residual)).add_(data.variance));
    const Tensor signal = channel_mean(spread) * data_spectrum(residual, box);
    const Tensor typical =
        is_uniform(data.variance) ? data.variance : 1 / channel_mean(1 / data.variance);
    const Tensor inverse = complex(1 / (signal + typical));
    if (window.is_plain() && is_uniform(rho)) return filter(tapered(residual, window), inverse);

    const Tensor forward = complex(signal);
    const bool diagonalised = is_uniform(rho) && optics_->is_stationary();
    const auto system = [&](const Tensor& p) {
      return (diagonalised ? filter(p, forward) : through(p))
          .addcmul_(data.variance, p)
          .mul_(data.seen);
    };
    // A noisier pixel is scaled down by how much of its variance is its own noise.
    const auto noise_scale = [&] {
      const Tensor shared =
          from_spectrum(complex(signal), size_of(residual)).slice(1, 0, 1).slice(2, 0, 1);
      return ((shared + typical) / (shared + data.variance)).sqrt_().mul_(data.seen);
    };
    const Tensor scale = is_uniform(data.variance) ? data.seen : noise_scale();
    const auto preconditioner = [&](const Tensor& r) {
      return filter(is_uniform(data.variance) ? r : r * scale, inverse).mul_(scale);
    };
    return conjugate_gradients(system, preconditioner, residual.mul_(data.seen),
                               {tolerance_for(residual)});
  }();
  return {centre.addcmul(spread, optics_->adjoint(pull, box)),
          data.target.addcmul(data.variance, pull, -1)};
}

Tensor GaussianSolver::one_pass(const std::vector<Quadratic>& terms, const Tensor& others,
                                const Tensor& misfit, const Box& window) const {
  const Tensor responses = responses_.get(window.size(), misfit.device(), [&] {
    const Tensor inverse = among_pixels_.periodic_inverse(terms, misfit, window);
    const Tensor adjoint = to_spectrum(optics_->adjoint(unit_pixel(misfit), window));
    return at::stack({inverse, inverse * adjoint * terms.back().weight});
  });
  return filtered_sum({{others, responses[0]}, {misfit, responses[1]}});
}

Move GaussianSolver::solve(const Tensor& start, const std::vector<Quadratic>& terms,
                           const GaussianData& data, const Window& window, bool is_rough) const {
  const Box& box = window.box;
  const Tensor model = optics_->apply(start, box);
  const Tensor misfit = weighted_difference(data.target, model, data.seen);
  const Tensor others = descent(terms, start, box);
  const auto with_data = [&](const Tensor& data_weight) {
    std::vector<Quadratic> all = terms;
    all.push_back({optics_.get(), data_weight, data.target});
    return all;
  };
  const bool has_even_ties =
      std::ranges::all_of(terms, [](const Quadratic& term) { return is_uniform(term.weight); });
  if (has_even_ties && window.even && optics_->stride() == 1 &&
      EdgeMender::suits(terms, data.variance, window)) {
    const std::vector<Quadratic> all = with_data(1 / data.variance);
    const Tensor change = one_pass(all, others, misfit, box);
    mender_.mend(change, start, all, window, tolerance_for(start));
    return {change, model};
  }
  const Tensor residual = others + optics_->adjoint(misfit / data.variance, box);
  const std::vector<Quadratic> all = with_data(data.seen / data.variance);
  // Where only the data's weight varies, scaling can cost more iterations than it saves.
  const Tensor scale = has_even_ties ? Tensor() : among_pixels_.balance(all, residual, box);
  const Goal goal = is_rough ? Goal{tolerance_for(start), rough_iterations, /*may_fall_short=*/true}
                             : Goal{tolerance_for(start)};
  return {among_pixels_.solve(all, residual, box, goal, scale), model};
}

}  // namespace tessera
