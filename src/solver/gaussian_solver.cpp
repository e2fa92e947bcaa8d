#include "solver/gaussian_solver.hpp"

#include <numbers>

#include "base/fused.hpp"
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
  return to_spectrum(map(impulse)).abs();
}

/// 0 on the outer `rim` pixels at each end, then a squared sine over `ramp` pixels, then 1.
Tensor taper(Index length, double rim, double ramp, const at::TensorOptions& options) {
  const Tensor place = at::arange(length, options) + 0.5;
  const Tensor rise = ((at::minimum(place, length - place) - rim) / ramp).clamp_(0, 1);
  return (rise * (std::numbers::pi / 2)).sin_().square_();
}

Tensor weighted_difference(const Tensor& target, const Tensor& value, const Tensor& weight) {
  return fused([](auto v, auto t, auto w) { return std::array{w * (t - v)}; }, value, target,
               weight);
}

/// Minus the gradient of the terms' sum at x.
Tensor descent(const std::vector<Quadratic>& terms, const Tensor& x, const Box& box) {
  Tensor sum;
  for (const auto& [op, weight, target] : terms) {
    const Tensor part = op->adjoint(weighted_difference(target, op->apply(x, box), weight), box);
    sum = sum.defined() ? sum.add_(part) : part;
  }
  return sum;
}

LinearMap system_of(const std::vector<Quadratic>& terms, const Box& box) {
  return [&terms, box](const Tensor& x) {
    Tensor sum;
    for (const auto& [op, weight, target] : terms) {
      const Tensor part = op->adjoint(weight * op->apply(x, box), box);
      sum = sum.defined() ? sum.add_(part) : part;
    }
    return sum;
  };
}

/// The parts of the window that lie beyond each edge of the frame that is near its core.
std::vector<Box> margins_of(const Window& window) {
  const Box& box = window.box;
  const Box& even = window.even.value();
  const Box near = window.core.grown(window.halo);
  std::vector<Box> margins;
  if (near.top < even.top) margins.push_back({box.top, box.left, even.top, box.right});
  if (near.bottom > even.bottom) margins.push_back({even.bottom, box.left, box.bottom, box.right});
  if (near.left < even.left) margins.push_back({box.top, box.left, box.bottom, even.left});
  if (near.right > even.right) margins.push_back({box.top, even.right, box.bottom, box.right});
  return margins;
}

/// Where two margins, grown by `halo`, cross.
std::vector<Box> corners_of(const std::vector<Box>& margins, Index halo) {
  std::vector<Box> corners;
  for (std::size_t i = 0; i < margins.size(); ++i) {
    for (std::size_t j = 0; j < i; ++j) {
      const Box both = margins[i].grown(halo) & margins[j].grown(halo);
      if (!both.empty()) corners.push_back(both);
    }
  }
  return corners;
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
                                      const Window& window) const {
  const auto probe_on = [&](const Box& box) {
    return probe([&](const Tensor& x) { return op.adjoint(op.apply(x, box), box); }, like);
  };
  if (!op.is_stationary()) return probe_on(window.box);
  // The middle of the box itself may lie past the domain's edge, where a gradient is zero.
  const auto& [top, left, bottom, right] = window.core;
  const Size size = window.box.size();
  const Box centred = Box::at(floor_div(top + bottom - 1, 2) - (size.rows - 1) / 2,
                              floor_div(left + right - 1, 2) - (size.cols - 1) / 2, size);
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

Tensor GaussianSolver::periodic_inverse(const std::vector<Quadratic>& terms, const Tensor& like,
                                        const Window& window) const {
  Tensor spectrum = at::zeros({}, like.options());
  for (const auto& term : terms) {
    spectrum = spectrum.addcmul(channel_mean(term.weight).slice(0, 0, like.size(0)),
                                image_spectrum(*term.op, like, window));
  }
  // Without data, nothing fixes the window's mean.
  return complex(spectrum.clamp_min_(1e-7 * spectrum.amax({1, 2}, true)).reciprocal_());
}

Tensor GaussianSolver::iterate(const std::vector<Quadratic>& terms, const Tensor& residual,
                               const Window& window, Index pixels) const {
  const Tensor inverse = periodic_inverse(terms, residual, window);
  return conjugate_gradients(
      system_of(terms, window.box), [&](const Tensor& r) { return filter(r, inverse); }, residual,
      tolerance_ * std::sqrt(static_cast<double>(pixels)), most_iterations);
}

Tensor GaussianSolver::one_pass(const std::vector<Quadratic>& terms, const Tensor& others,
                                const Tensor& misfit, const Window& window) const {
  const Box& box = window.box;
  const Tensor responses = responses_.get(box.size(), misfit.device(), [&] {
    const Tensor inverse = periodic_inverse(terms, misfit, window);
    const Tensor pixel = at::zeros_like(misfit);
    pixel.select(2, 0).select(1, 0).fill_(1);
    const Tensor adjoint = to_spectrum(optics_->adjoint(pixel, box));
    return at::stack({inverse, inverse * adjoint * terms.back().weight});
  });
  return from_spectrum(
      to_spectrum(others).mul_(responses[0]).addcmul_(responses[1], to_spectrum(misfit)),
      box.size());
}

GaussianSolver::Patch GaussianSolver::patch_of(const Tensor& x, std::vector<Quadratic> terms,
                                               const Window& window, const Box& wrong,
                                               const Box& around) const {
  const Box box = fast_window_within(around & window.box, window.box);
  for (Quadratic& term : terms) {
    if (!is_uniform(term.weight)) term.weight = crop(term.weight, window.box, box);
    term.target = crop(term.target, window.box, box);
  }
  const Box usable = box.grown({-optics_->reach().rows, -optics_->reach().cols});
  terms.back().weight = reframe(crop(terms.back().weight, box, usable), usable, box, 0);
  const Tensor part = crop(x, window.box, box);
  const Box kept = wrong & box;
  return {box, part, terms, reframe(crop(descent(terms, part, box), box, kept), kept, box, 0)};
}

const EdgeInverse& GaussianSolver::edge_inverse(const Patch& strip, const Box& frame,
                                                const Box& wrong) const {
  const Box& box = strip.box;
  const Box unknown = frame.grown(optics_->reach()) & box;
  const auto within = [&](const Box& other) { return (other & box).shifted(-box.top, -box.left); };
  const std::scoped_lock lock(mutex_);
  return edge_inverses_
      .try_emplace({within(box), within(frame), within(wrong)}, system_of(strip.terms, box),
                   strip.residual, box, unknown, wrong)
      .first->second;
}

/// One pass takes the margins to have readings, so it leaves a residual there and within the
/// optics' reach of them. A solve on a strip along each edge removes it, but for the corners.
bool GaussianSolver::mend_edges(const Tensor& x, const std::vector<Quadratic>& terms,
                                const Window& window) const {
  const Size reach = optics_->reach();
  const auto mend = [&](const Patch& patch) {
    patch.x.add_(iterate(patch.terms, patch.residual, {patch.box, window.core}, x.numel()));
  };
  const std::vector<Box> margins = margins_of(window);
  const std::vector<Box> corners = corners_of(margins, window.halo);
  for (const Box& margin : margins) {
    const Box wrong = margin.grown({reach.rows + 1, reach.cols + 1});
    const Patch strip = patch_of(x, terms, window, wrong, margin.grown(window.halo));
    const EdgeInverse& inverse = edge_inverse(strip, window.even.value(), wrong);
    if (!inverse.is_usable() && !corners.empty()) return false;
    inverse.is_usable() ? inverse.add_solution(strip.residual, strip.x) : mend(strip);
  }
  for (const Box& corner : corners)
    mend(
        patch_of(x, terms, window, corner, corner.grown({2 * reach.rows + 1, 2 * reach.cols + 1})));
  return true;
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
  const bool has_room = window.is_plain() || std::min(box.rows(), box.cols()) > 4 * window.halo;
  if (window.even && optics_->stride() == 1 && has_room) {
    const Tensor x = one_pass(with_data(1 / data.variance), others, misfit, window).add_(start);
    if (window.is_plain() || mend_edges(x, with_data(data.seen / data.variance), window))
      return {x, model};
  }
  const Tensor residual = others + optics_->adjoint(misfit / data.variance, box);
  return {start + iterate(with_data(data.seen / data.variance), residual, window, start.numel()),
          model};
}

}  // namespace tessera
