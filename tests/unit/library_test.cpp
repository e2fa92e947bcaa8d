#include <filesystem>

#include "support.hpp"
#include "tessera/restore.hpp"

namespace tessera {
namespace {

Image noisy_ramp() {
  const Tensor pixels =
      (at::arange(40) + 2 * random_image(1, Box::of({36, 40}), 0).cpu()).contiguous();
  const auto values = elements<float>(pixels);
  return {1, 36, 40, {values.begin(), values.end()}};
}

Options quick() { return {.noise = "2", .prior = "gaussian:0.3", .draws = 20, .tile = 16}; }

TEST(ParallelLibrary, GivesTheSameBitsAloneTogetherAndAfterAStop) {
  const Restoration alone = restore(MPI_COMM_SELF, noisy_ramp(), quick());
  Options options = quick();
  options.checkpoint = machine().comm().ask_root([] {
    return std::filesystem::temp_directory_path() / ("tessera" + std::to_string(getpid()));
  });
  int asked = 0;
  const Observer impatient{
      .should_stop = [&] { return ++asked == 15 && machine().comm().is_root(); }};
  EXPECT_EQ(restore(MPI_COMM_WORLD, noisy_ramp(), options, impatient).outcome, Outcome::stopped);
  const Restoration together = restore(MPI_COMM_WORLD, noisy_ramp(), options);
  if (!machine().comm().is_root()) return;
  std::filesystem::remove(options.checkpoint);
  EXPECT_EQ(together.mean.values.size(), 36U * 40);
  EXPECT_EQ(together.mean.values, alone.mean.values);
  EXPECT_EQ(together.upper.values, alone.upper.values);
}

TEST(ParallelLibrary, ThrowsOnEveryRank) {
  Options options = quick();
  options.psf = {"no-such-file.npy"};
  EXPECT_THROW(restore(MPI_COMM_WORLD, noisy_ramp(), options), InputError);
}

class PlainGaussian : public CustomLikelihood {
 public:
  std::string name() const override { return "deviation 2"; }
  double energy(double reading, double model) const override { return square(reading - model) / 8; }
  double gradient(double reading, double model) const override { return (model - reading) / 4; }
  double variance(double /*model*/) const override { return 4; }
};

TEST(Library, TakesACustomLikelihoodInTheInputsUnits) {
  Options options{.noise = "2", .prior = "gaussian:0.3", .method = "admm"};
  const Image own = restore(MPI_COMM_SELF, noisy_ramp(), options).mean;
  options.noise.clear();
  const Image custom = restore(MPI_COMM_SELF, noisy_ramp(), options, {},
                               {.likelihood = std::make_shared<PlainGaussian>()})
                           .mean;
  EXPECT_LT(largest_difference(at::tensor(own.values), at::tensor(custom.values)), 0.01);
}

}  // namespace
}  // namespace tessera
