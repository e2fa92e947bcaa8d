#include "grid/tiling.hpp"
#include "solver/fading.hpp"
#include "solver/gaussian_solver.hpp"
#include "solver/krylov.hpp"
#include "support.hpp"
#include "tessera/error.hpp"

namespace tessera {
namespace {

Tensor lopsided_psf() {
  const Tensor psf = random_image(1, Box::of({3, 5}), 7).abs();
  return psf / psf.sum();
}

/// A small problem with everything in it: blur, binning, lost pixels, and varying noise and rho.
struct Case {
  Index factor;
  Tiling tiling{{24, 32}, {2, 2}, 16, 2};
  Box domain = tiling.domain();
  Tensor psf = lopsided_psf();
  OperatorPointer optics = compose(make_blur(psf), make_binning(factor));
  Tensor rho = 0.2 + 0.1 * random_image(1, domain, 1).tanh();
  Tensor deviation = 0.15 + 0.05 * random_image(1, domain.coarsened(factor), 2).tanh();
  Tensor seen = reframe(random_image(1, tiling.frame().coarsened(factor), 3) > -1,
                        tiling.frame().coarsened(factor), domain.coarsened(factor), 0)
                    .to(at::kFloat);

  /// From direct convolution, with a row for each reading.
  Tensor dense_optics() const {
    const Tensor basis =
        at::eye(domain.area(), at::kDouble).view({-1, 1, domain.rows(), domain.cols()});
    const Tensor blurred =
        at::conv2d(basis, psf.to(at::kCPU, at::kDouble).flip({1, 2}).unsqueeze(0), {}, 1,
                   at::IntArrayRef{1, 2});
    return at::avg_pool2d(blurred, factor).flatten(1).t();
  }

  /// The x-step, tile by tile, for a batch of centres and targets along the channels.
  Tensor tiled(const Tensor& centre, const Tensor& target) const {
    const GaussianSolver solver(optics, 1e-5);
    const Tensor x = at::empty_like(centre);
    for (Index tile = 0; tile < tiling.count(); ++tile) {
      const Box core = tiling.core(tile);
      const Box box = core.grown(12) & domain;
      const auto cut = [&](const Tensor& image) { return crop(image, domain, box); };
      const Box usable = box.grown(-2).coarsened(factor);
      const Tensor inside =
          reframe(crop(seen, domain.coarsened(factor), usable), usable, box.coarsened(factor), 0);
      const auto solution = solver.solve_near(
          cut(centre), cut(rho), {cut(target), cut(deviation).square(), inside}, {box, core});
      crop(x, domain, core).copy_(crop(solution.x, box, core));
    }
    return x;
  }
};

Tensor column(const Tensor& image) { return image.to(at::kCPU, at::kDouble).flatten(); }

TEST(XStep, HasTheMeanAndCovarianceOfADenseSolve) {
  for (const Index factor : {1, 2}) {
    const Case c{factor};
    const Tensor h = c.dense_optics();
    const Tensor weight = column(c.seen / c.deviation.square());
    const Tensor covariance =
        (h.t().matmul(weight.unsqueeze(1) * h) + column(c.rho).pow(-2).diag()).inverse();

    const Tensor z = random_image(1, c.domain, 4);
    const Tensor y = random_image(1, c.domain.coarsened(factor), 5);
    const Tensor mean = covariance.mv(h.t().mv(weight * column(y)) + column(z / c.rho.square()));
    EXPECT_LT(largest_difference(column(c.tiled(z, y)), mean), 2e-3);

    // A draw is linear in its noise, so the responses to all unit noises give its exact covariance.
    const auto units = [](const Tensor& scale) {
      return at::eye(scale.numel(), scale.options()).view({-1, scale.size(1), scale.size(2)}) *
             scale;
    };
    const Tensor from_z =
        c.tiled(units(c.rho), at::zeros({c.rho.numel(), y.size(1), y.size(2)}, y.options()));
    const Tensor from_y =
        c.tiled(at::zeros({y.numel(), z.size(1), z.size(2)}, y.options()), units(c.deviation));
    const Tensor responses = at::cat({from_z, from_y}).to(at::kCPU, at::kDouble).flatten(1);
    EXPECT_LT(largest_difference(responses.t().matmul(responses), covariance),
              1e-3 * scalar(covariance.max()));
  }
}

TEST(XStep, InOnePassAgreesWithIteration) {
  for (const Index factor : {1, 2}) {
    const Box box = Box::of({96, 96});
    const Box core = box.grown(-32);
    const GaussianSolver solver(compose(make_blur(lopsided_psf()), make_binning(factor)), 1e-5);
    const Box usable = box.grown(-2).coarsened(factor);
    const Tensor one = at::ones({1, 1, 1}, machine().device());
    const GaussianData data{
        random_image(1, box.coarsened(factor), 0), 0.04 * one,
        reframe(one.expand({1, usable.rows(), usable.cols()}), usable, box.coarsened(factor), 0)};
    const auto solve = [&](bool is_plain) {
      return crop(solver
                      .solve_near(random_image(1, box, 1), one, data,
                                  {box, core, is_plain ? std::optional(box) : std::nullopt, 32})
                      .x,
                  box, core);
    };
    EXPECT_LT(largest_difference(solve(true), solve(false)), 0.02);
  }
}

TEST(XStep, MendedAlongTheFramesEdgesAgreesWithIteration) {
  const Box frame = Box::of({240, 230});
  const Tensor one = at::ones({2, 1, 1}, machine().device());
  const Tensor line = (-at::linspace(-3, 3, 11).square() / 2).exp() / 4.17;
  const Tensor wide = at::outer(line, line).unsqueeze(0);
  // The last is too ill-conditioned to mend in the corners.
  for (const auto& [psf, variance] :
       {std::pair{lopsided_psf(), 0.1}, {at::ones({1, 1, 1}), 1}, {wide, 0.01}, {wide, 1e-4}}) {
    const OperatorPointer optics = make_blur(psf);
    const Box domain = frame.grown(optics->reach());
    const OperatorPointer gradient = make_gradient(domain);
    const GaussianSolver solver(optics, 1e-5);
    const auto solve = [&](const Box& core, bool is_even) {
      const Box box = fast_window(core.grown(32) & domain, 1);
      const Box seen = frame & box.grown({-optics->reach().rows, -optics->reach().cols});
      const Tensor start = random_image(2, box, 2);
      const GaussianData data{
          optics->apply(start, box) + std::sqrt(variance) * random_image(2, box, 0), variance * one,
          reframe(one.expand({2, seen.rows(), seen.cols()}), seen, box, 0)};
      const Tensor steps = gradient->apply(start, box) + random_image(4, box, 1);
      const auto even = is_even ? std::optional(frame & box) : std::nullopt;
      return crop(solver
                      .solve(start, {{gradient.get(), one.repeat({2, 1, 1}), steps}}, data,
                             {box, core, even, 32})
                      .change,
                  box, core);
    };
    const Tensor exact = solve(domain, false);
    for (const Box& core :
         {domain, domain & Box{-9, -9, 110, 100}, domain & Box{130, 60, 300, 160}}) {
      EXPECT_LT(largest_difference(solve(core, true), crop(exact, domain, core)), 0.03)
          << variance << ", " << core.top;
    }
  }
}

TEST(XStep, IsMendedWhereAMarginIsDeeperThanItsEdgeIsLong) {
  const Box frame = Box::of({1800, 80});
  const Box domain = frame.grown({1, 2});
  const Box box = fast_window(domain, 1);
  const OperatorPointer gradient = make_gradient(domain);
  const GaussianSolver solver(make_blur(lopsided_psf()), 1e-5);
  const Tensor one = at::ones({1, 1, 1}, machine().device());
  const GaussianData data{random_image(1, box, 0), 0.1 * one,
                          reframe(one.expand({1, frame.rows(), frame.cols()}), frame, box, 0)};
  const auto solve = [&](std::optional<Box> even) {
    const std::vector<Quadratic> terms{{gradient.get(), one, random_image(2, box, 1)}};
    return crop(solver.solve(random_image(1, box, 2), terms, data, {box, domain, even, 16}).change,
                box, domain);
  };
  EXPECT_LT(largest_difference(solve(frame), solve(std::nullopt)), 0.03);
}

// Ranks meet their tiles in different orders, and like strips share what the solver keeps.
TEST(XStep, IsMendedToTheSameBitsWhicheverWindowCameFirst) {
  const Box frame = Box::of({400, 400});
  const OperatorPointer optics = make_blur(lopsided_psf());
  const OperatorPointer gradient = make_gradient(frame.grown(optics->reach()));
  const Tensor one = at::ones({1, 1, 1}, machine().device());
  const auto solve = [&](const GaussianSolver& solver, Index rows) {
    const Box box = Box::at(-1, 100, {rows, 96});
    const Box seen = box.grown({-1, -2});
    const GaussianData data{random_image(1, box, 0), 0.1 * one,
                            reframe(one.expand({1, seen.rows(), seen.cols()}), seen, box, 0)};
    const Box core{box.top, box.left + 16, box.bottom - 16, box.right - 16};
    return solver
        .solve(random_image(1, box, 2), {{gradient.get(), one, random_image(2, box, 1)}}, data,
               {box, core, frame & box, 16})
        .change;
  };
  const GaussianSolver used(optics, 1e-5);
  solve(used, 80);
  EXPECT_TRUE(solve(used, 120).equal(solve(GaussianSolver(optics, 1e-5), 120)));
}

TEST(XStep, KeepsItsToleranceWithTheHaloForItsFading) {
  constexpr double tolerance = 0.01;
  const OperatorPointer optics = make_blur(lopsided_psf());
  const Box whole = Box::of({280, 280});
  const Box core = Box::at(124, 124, {32, 32});
  const OperatorPointer gradient = make_gradient(whole);
  const Tensor one = at::ones({1, 1, 1}, machine().device());
  for (const double tie : {0.2, 2.0, 8.0}) {
    const auto draw = [&](Index halo) {
      const Box box = core.grown(halo);
      const Box usable = box.grown({-1, -2});
      const Tensor seen = reframe(one.expand({1, usable.rows(), usable.cols()}), usable, box, 0);
      const Tensor x =
          GaussianSolver(optics, 1e-5)
              .solve(0 * seen, {{gradient.get(), one / square(tie), tie * random_image(2, box, 1)}},
                     {random_image(1, box, 0), one, seen}, {box, core, box, halo})
              .change;
      return crop(x, box, core);
    };
    const Tensor exact = draw(124);
    const auto error_at_the_seam = [&](Index halo) {
      return scalar((draw(halo) - exact)[0][0].square().mean().sqrt() / exact.std());
    };
    const Index halo = halo_for_fading(*optics, tie * one, tolerance, 120);
    EXPECT_LT(error_at_the_seam(halo), 2 * tolerance) << tie << ": " << halo;
    EXPECT_GT(error_at_the_seam(halo / 2), tolerance) << tie << ": " << halo;
  }
}

TEST(ConjugateGradients, FailIfTheyGetNowhere) {
  const Tensor scales = (5 * random_image(1, Box::of({20, 20}), 1)).exp();
  const LinearMap uneven = [&](const Tensor& x) { return scales * x; };
  const LinearMap copy = [](const Tensor& x) { return x.clone(); };
  EXPECT_THROW(conjugate_gradients(uneven, copy, at::ones_like(scales), {1e-6, 3}), Error);
  EXPECT_NO_THROW(conjugate_gradients(uneven, copy, at::ones_like(scales), {1e-6, 3, true}));
}

TEST(ConjugateGradients, PassOnAFailureAndWorkAfterwards) {
  const Tensor b = random_image(1, Box::of({4, 4}), 0);
  const LinearMap twice = [](const Tensor& x) { return 2 * x; };
  const LinearMap broken = [](const Tensor&) -> Tensor { throw std::domain_error("inside"); };
  EXPECT_THROW(conjugate_gradients(broken, twice, b, {1e-6, 10}), std::domain_error);
  EXPECT_LT(largest_difference(conjugate_gradients(twice, twice, b, {1e-6, 10}), b / 2), 1e-6);
}

}  // namespace
}  // namespace tessera
