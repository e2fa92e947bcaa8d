#include "solver/gaussian_solver.hpp"

#include <numbers>

#include "solver/krylov.hpp"

namespace tessera {
namespace {

constexpr Index most_iterations = 1000;

bool is_uniform(const Tensor& values) { return values.size(1) * values.size(2) == 1; }

Tensor channel_mean(const Tensor& values) { return values.mean({1, 2}, /*keepdim=*/true); }

/// The spectrum of a symmetric map, from its response to one pixel. So an operator need only say
/// how to apply it. The spectrum is real and positive, so where the pixel lies does not matter.
Tensor probe(const LinearMap& map, const Tensor& like) {
  const Tensor impulse = at::zeros_like(like);
  impulse.select(2, (like.size(2) - 1) / 2).select(1, (like.size(1) - 1) / 2).fill_(1);
  return at::fft_rfft2(map(impulse)).abs();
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
  const auto make = [&] {
    return probe([&](const Tensor& x) { return op.adjoint(op.apply(x, window), window); }, like);
  };
  if (!op.is_stationary()) return make();
  const std::scoped_lock lock(mutex_);
  return image_spectra_[&op].get(window.size(), like.device(), make);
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
    if (window.is_plain && is_uniform(rho)) return filter(tapered(residual, window), inverse);

    const Tensor forward = complex(signal);
    const bool diagonalised = is_uniform(rho) && optics_->is_stationary();
    const auto system = [&](const Tensor& p) {
      return (diagonalised ? filter(p, forward) : through(p))
          .addcmul_(data.variance, p)
          .mul_(data.seen);
    };
    // A noisier pixel is scaled down by how much of its variance is its own noise.
    const Tensor shared = channel_mean(signal);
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

Solution GaussianSolver::solve(const Tensor& start, std::vector<Quadratic> terms,
                               const GaussianData& data, const Window& window) const {
  const Box& box = window.box;
  const Tensor weight = data.seen / data.variance;
  Tensor spectrum = channel_mean(window.is_plain ? 1 / data.variance : weight) *
                    image_spectrum(*optics_, start, box);
  for (const auto& term : terms) {
    spectrum = spectrum + channel_mean(term.weight).narrow(0, 0, start.size(0)) *
                              image_spectrum(*term.op, start, box);
  }
  // Without data, nothing fixes the window's mean.
  const Tensor inverse = complex(1 / spectrum.clamp_min(1e-7 * spectrum.amax({1, 2}, true)));
  terms.push_back({optics_.get(), weight, data.target});

  Tensor residual = at::zeros_like(start);
  for (const auto& [op, w, target] : terms)
    residual += op->adjoint((target - op->apply(start, box)).mul_(w), box);
  const auto system = [&](const Tensor& x) {
    Tensor sum = at::zeros_like(x);
    for (const auto& term : terms)
      sum += term.op->adjoint(term.weight * term.op->apply(x, box), box);
    return sum;
  };
  const auto preconditioner = [&](const Tensor& r) { return filter(r, inverse); };
  const Tensor x =
      start + (window.is_plain && optics_->stride() == 1
                   ? preconditioner(residual)
                   : conjugate_gradients(system, preconditioner, residual,
                                         tolerance_ * std::sqrt(static_cast<double>(start.numel())),
                                         most_iterations));
  return {x, optics_->apply(x, box)};
}

}  // namespace tessera
