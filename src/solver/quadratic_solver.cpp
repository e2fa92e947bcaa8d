#include "solver/quadratic_solver.hpp"

namespace tessera {

Tensor QuadraticSolver::normal_spectrum(const Operator& op, const Tensor& like,
                                        const Box& box) const {
  const auto probe_on = [&](const Box& place) {
    return spectrum_of([&](const Tensor& x) { return op.adjoint(op.apply(x, place), place); },
                       like);
  };
  if (!op.is_stationary()) return probe_on(box);
  const Size size = box.size();
  const Box typical = op.typical_pixel();
  const Box centred =
      Box::at(typical.top - (size.rows - 1) / 2, typical.left - (size.cols - 1) / 2, size);
  const std::scoped_lock lock(mutex_);
  return spectra_[&op].get(size, like.device(), [&] { return probe_on(centred); });
}

Tensor QuadraticSolver::periodic_inverse(const std::vector<Quadratic>& terms, const Tensor& like,
                                         const Box& box) const {
  Tensor spectrum = at::zeros({}, like.options());
  for (const auto& term : terms) {
    spectrum = spectrum.addcmul(channel_mean(term.weight).slice(0, 0, like.size(0)),
                                normal_spectrum(*term.op, like, box));
  }
  // Without data, nothing fixes the box's mean.
  return complex(spectrum.clamp_min_(1e-7 * spectrum.amax({1, 2}, true)).reciprocal_());
}

Tensor QuadraticSolver::balance(const std::vector<Quadratic>& terms, const Tensor& like,
                                const Box& box) const {
  Tensor periodic = at::zeros({}, like.options());
  const Tensor diagonal = at::zeros_like(like);
  for (const auto& [op, weight, target] : terms) {
    const Tensor gain = channel_mean(normal_spectrum(*op, like, box));
    const Tensor mean = channel_mean(weight).slice(0, 0, like.size(0));
    periodic = periodic.addcmul(gain, mean);
    diagonal.addcmul_(
        gain, is_uniform(weight) ? mean : op->adjoint(weight, box).relu() * square(op->stride()));
  }
  return (periodic / diagonal).sqrt_();
}

Tensor QuadraticSolver::solve(const std::vector<Quadratic>& terms, const Tensor& residual,
                              const Box& box, const Goal& goal, const Tensor& scale) const {
  const Tensor inverse = periodic_inverse(terms, residual, box);
  const auto preconditioner = [&](const Tensor& r) {
    return scale.defined() ? filter(r * scale, inverse).mul_(scale) : filter(r, inverse);
  };
  return conjugate_gradients(system_of(terms, box), preconditioner, residual, goal);
}

}  // namespace tessera
