#include "factors/bounds.hpp"
#include "support.hpp"

namespace tessera {
namespace {

constexpr Index side = 100;

Tensor constant(const std::vector<double>& components) {
  return per_channel(components, machine().device());
}
Tensor everywhere(const std::vector<double>& components) {
  return constant(components).repeat({1, side, side});
}

/// Every pixel is a chain of its own. Each step is a draw and then a reflection.
Tensor run_chains(const Potential& potential, const std::vector<double>& start,
                  const Tether& tether, Index steps) {
  Tensor z = everywhere(start);
  for (Index step = 0; step < steps; ++step) {
    z = potential.draw(z, tether, NoiseKey(1) / step, Box::of({side, side}));
    z = potential.reflect(z, tether, NoiseKey(2) / step, Box::of({side, side}));
  }
  return z.to(at::kCPU, at::kDouble);
}

/// Compares the first component's mean and deviation with those of `density` on `grid`.
void expect_moments(const Tensor& draws, const Tensor& grid, const Tensor& density) {
  const double mean = scalar((grid * density).sum() / density.sum());
  const double deviation =
      std::sqrt(scalar(((grid - mean).square() * density).sum() / density.sum()));
  EXPECT_NEAR(scalar(draws[0].mean()), mean, 4.5 * deviation / side);
  EXPECT_NEAR(scalar(draws[0].std()), deviation, 0.05 * deviation);
}

Tensor bell(const Tensor& grid, double centre, double deviation) {
  return (-((grid - centre) / deviation).square() / 2).exp();
}

/// Modes at (-1, -1) and (1, 1), seven deviations apart, with weights 1 and 3.
class Mixture : public Potential {
 public:
  Index components() const override { return 2; }
  Tensor energy(const Tensor& z) const override {
    return -at::logaddexp(mode(z, -1), mode(z, 1) + std::log(3.0));
  }
  Tensor gradient(const Tensor& z) const override {
    return (z - to_components(2 * (mode(z, 1) + std::log(3.0) + energy(z)).exp() - 1)) /
           square(width);
  }

 private:
  static constexpr double width = 0.4;
  Tensor mode(const Tensor& z, double at) const {
    return -sum_components((z - at).square()) / (2 * square(width));
  }
};

TEST(MultipleTryMala, CrossesTheModesOfAMixture) {
  const Tensor draws = run_chains(Mixture(), {-1, -1}, {everywhere({0, 0}), constant({1})}, 400);
  EXPECT_NEAR(scalar((draws.sum(0) > 0).to(at::kDouble).mean()), 0.75, 0.02);
  const Tensor grid = at::linspace(-4, 4, 801, at::kDouble);
  expect_moments(draws, grid, (bell(grid, -1, 0.4) + 3 * bell(grid, 1, 0.4)) * bell(grid, 0, 1));
}

TEST(TotalVariation, DrawsMatchQuadrature) {
  const Tensor draws = run_chains(*make_total_variation(constant({2})), {3, 3},
                                  {everywhere({0.4, -0.2}), constant({0.5})}, 40);
  const Tensor grid = at::linspace(-3, 3, 601, at::kDouble);
  const Tensor joint = (-2 * at::hypot(grid.unsqueeze(1), grid)).exp() *
                       at::outer(bell(grid, 0.4, 0.5), bell(grid, -0.2, 0.5));
  expect_moments(draws, grid, joint.sum(1));
}

/// Float64 takes the path that a GPU does.
TEST(TotalVariation, GivesTheSameFusedAndOnWholeTensors) {
  const Box box = Box::of({19, 37});
  const auto potential = make_total_variation(constant({2, 0.5}));
  const auto results = [&](at::ScalarType type) {
    const Tensor z = random_image(4, box, 0).to(type);
    const Tether tether{random_image(4, box, 1).to(type), constant({0.5, 1, 0.5, 1})};
    return at::cat({potential->energy(z), potential->gradient(z), potential->prox(tether),
                    potential->draw(z.clone(), tether, NoiseKey(0), box),
                    potential->reflect(z.clone(), tether, NoiseKey(0), box)});
  };
  EXPECT_LT(largest_difference(results(at::kFloat), results(at::kDouble)), 1e-5);
}

TEST(Smoothness, DrawsMatchQuadrature) {
  const Tensor draws = run_chains(*make_smoothness(constant({4})), {3, 3},
                                  {everywhere({0.4, -0.2}), constant({0.7})}, 40);
  const Tensor grid = at::linspace(-3, 3, 601, at::kDouble);
  expect_moments(draws, grid, bell(grid, 0, 0.5) * bell(grid, 0.4, 0.7));
}

TEST(LowerBound, ReflectsUnlessThatCrossesTheBound) {
  const auto reflected = [](double z) {
    const Tether tether{everywhere({1}), constant({1})};
    return make_lower_bound(constant({0}))
        ->reflect(everywhere({z}), tether, NoiseKey(0), Box::of({side, side}));
  };
  EXPECT_EQ(largest_difference(reflected(1.75), everywhere({0.25})), 0);
  EXPECT_EQ(largest_difference(reflected(2.25), everywhere({2.25})), 0);
}

TEST(LowerBound, DrawsMatchQuadrature) {
  for (const double centre : {-8.0, 0.5}) {
    const Tensor grid = at::linspace(0, 6, 6001, at::kDouble);
    expect_moments(
        run_chains(*make_lower_bound(constant({0})), {1}, {everywhere({centre}), constant({1})}, 1),
        grid, bell(grid, centre, 1));
  }
}

TEST(TaperingBound, LeavesAGaussianAsItIsAboveTheBound) {
  constexpr double least = -3;
  constexpr double mean = least + 0.3;
  constexpr double rho = 0.5;
  const PotentialPointer bound = make_tapering_bound(constant({least}));
  const Box box = Box::of({side, side});
  Tensor x = everywhere({least});
  Tensor z = x;
  for (Index step = 0; step < 100; ++step) {
    const NoiseKey key = NoiseKey(1) / step;
    const Tether tether{x, constant({rho})};
    z = step % 2 == 0 ? bound->draw(z, tether, key, box) : bound->reflect(z, tether, key, box);
    const Tensor weight = bound->tie_weight(z, tether.rho);
    x = (mean + weight * z) / (1 + weight) + (key / "x").normal_like(z, box) / (1 + weight).sqrt();
  }
  const Tensor grid = at::linspace(-8, 2, 2001, at::kDouble);
  expect_moments(x.to(at::kCPU, at::kDouble), grid,
                 bell(grid, mean, 1) * (2 * (grid - least) / rho).clamp_max(0).exp());
}

TEST(Likelihoods, DrawsMatchQuadrature) {
  const at::Device device = machine().device();
  const LikelihoodPointer photons = make_photon_noise({{0}, {1}, {0}}, {0.1}, device);
  const LikelihoodPointer gaussian = make_gaussian_noise({{0.25}, {0}, {0}}, device);
  const Tensor positive = at::linspace(1e-4, 10, 10'000, at::kDouble);
  const Tensor line = at::linspace(-8, 12, 10'000, at::kDouble);
  const auto check = [&](const LikelihoodPointer& likelihood, double reading, const Tensor& grid,
                         const Tensor& density) {
    const auto potential = make_misfit(likelihood, {everywhere({reading}), everywhere({1})});
    expect_moments(run_chains(*potential, {1}, {everywhere({0.5}), constant({1})}, 80), grid,
                   density * bell(grid, 0.5, 1));
  };
  check(photons, 0, positive, (-positive).exp());
  check(photons, 3, positive, positive.pow(3) * (-positive).exp());
  check(with_saturation(gaussian, constant({2})), 2, line,
        at::erfc((2 - line) / (0.5 * std::sqrt(2.0))));
  check(with_outliers(gaussian), 4, line, (1 + (line - 4).square() / (5 * 0.25)).pow(-3));
}

}  // namespace
}  // namespace tessera
