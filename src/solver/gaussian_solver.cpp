#include "solver/gaussian_solver.hpp"

#include <numbers>

namespace tessera {
namespace {

constexpr Index most_iterations = 1000;

Tensor channel_mean(const Tensor& values) { return values.mean({1, 2}, /*keepdim=*/true); }

/// The spectrum of a symmetric map, from its response to one pixel. So an operator need only say
/// how to apply it. The spectrum is real and positive, so where the pixel lies does not matter.
Tensor probe(const LinearMap& map, const Tensor& like) {
  return to_spectrum(map(unit_pixel(like, (like.size(1) - 1) / 2, (like.size(2) - 1) / 2))).abs();
}

/// 0 on the outer `rim` pixels at each end, then a squared sine over `ramp` pixels, then 1.
Tensor taper(Index length, double rim, double ramp, const at::TensorOptions& options) {
  const Tensor place = at::arange(length, options) + 0.5;
  const Tensor rise = ((at::minimum(place, length - place) - rim) / ramp).clamp_(0, 1);
  return (rise * (std::numbers::pi / 2)).sin_().square_();
}

Tensor complex(const Tensor& real) { return real.to(at::kComplexFloat); }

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
  const auto make = [&] {
    return probe(
        [&](const Tensor& y) { return optics_->apply(optics_->adjoint(y, window), window); }, like);
  };
  return optics_->is_stationary() ? data_spectra_.get(window.size(), like.device(), make) : make();
}

Tensor GaussianSolver::image_spectrum(const Operator& op, const Tensor& like,
                                      const Box& window) const {
  const auto probe_on = [&](const Box& box) {
    return probe([&](const Tensor& x) { return op.adjoint(op.apply(x, box), box); }, like);
  };
  if (!op.is_stationary()) return probe_on(window);
  const Size size = window.size();
  const Box typical = op.typical_pixel();
  const Box centred =
      Box::at(typical.top - (size.rows - 1) / 2, typical.left - (size.cols - 1) / 2, size);
  const std::scoped_lock lock(mutex_);
  return image_spectra_[&op].get(size, like.device(), [&] { return probe_on(centred); });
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
    const Tensor shared = channel_mean(signal);  // Near enough, though some frequencies repeat.
    const Tensor scale = data.seen * ((shared + typical) / (shared + data.variance)).sqrt_();
    const auto preconditioner = [&](const Tensor& r) {
      return filter(is_uniform(data.variance) ? r : r * scale, inverse).mul_(scale);
    };
    return conjugate_gradients(system, preconditioner, residual.mul_(data.seen),
                               tolerance_ * std::sqrt(static_cast<double>(residual.numel())),
                               most_iterations);
  }();
  return {centre.addcmul(spread, optics_->adjoint(pull, box)),
          data.target.addcmul(data.variance, pull, -1)};
}

Tensor GaussianSolver::periodic_inverse(const std::vector<Quadratic>& terms, const Tensor& like,
                                        const Box& window) const {
  Tensor spectrum = at::zeros({}, like.options());
  for (const auto& term : terms) {
    spectrum = spectrum.addcmul(channel_mean(term.weight).slice(0, 0, like.size(0)),
                                image_spectrum(*term.op, like, window));
  }
  // Without data, nothing fixes the window's mean.
  return complex(spectrum.clamp_min_(1e-7 * spectrum.amax({1, 2}, true)).reciprocal_());
}

Tensor GaussianSolver::iterate(const std::vector<Quadratic>& terms, const Tensor& residual,
                               const Box& window, Index pixels) const {
  const Tensor inverse = periodic_inverse(terms, residual, window);
  return conjugate_gradients(
      system_of(terms, window), [&](const Tensor& r) { return filter(r, inverse); }, residual,
      tolerance_ * std::sqrt(static_cast<double>(pixels)), most_iterations);
}

Tensor GaussianSolver::one_pass(const std::vector<Quadratic>& terms, const Tensor& others,
                                const Tensor& misfit, const Box& window) const {
  const Tensor responses = responses_.get(window.size(), misfit.device(), [&] {
    const Tensor inverse = periodic_inverse(terms, misfit, window);
    const Tensor adjoint = to_spectrum(optics_->adjoint(unit_pixel(misfit), window));
    return at::stack({inverse, inverse * adjoint * terms.back().weight});
  });
  return from_spectrum(
      to_spectrum(others).mul_(responses[0]).addcmul_(responses[1], to_spectrum(misfit)),
      window.size());
}

Solution GaussianSolver::solve(const Tensor& start, const std::vector<Quadratic>& terms,
                               const GaussianData& data, const Window& window) const {
  const Box& box = window.box;
  const Tensor model = optics_->apply(start, box);
  const Tensor misfit = weighted_difference(data.target, model, data.seen);
  const Tensor others = descent(terms, start, box);
  const auto with_data = [&](const Tensor& data_weight) {
    std::vector<Quadratic> all = terms;
    all.push_back({optics_.get(), data_weight, data.target});
    return all;
  };
  if (window.even && optics_->stride() == 1 && can_mend(terms, data.variance, window)) {
    const Tensor x = one_pass(with_data(1 / data.variance), others, misfit, box).add_(start);
    if (!window.is_plain()) mend_edges(x, with_data(data.seen / data.variance), window);
    return {x, model};
  }
  const Tensor residual = others + optics_->adjoint(misfit / data.variance, box);
  return {start + iterate(with_data(data.seen / data.variance), residual, box, start.numel()),
          model};
}

}  // namespace tessera
