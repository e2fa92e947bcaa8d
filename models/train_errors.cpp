// Trains an error network on the files that bench/restorations.py writes.

#include <mpi.h>

#include <iostream>

#include "base/error.hpp"
#include "base/filters.hpp"
#include "networks/error_network.hpp"
#include "operators/fourier.hpp"
#include "training/examples.hpp"
#include "training/muon.hpp"

namespace tessera {
namespace {

constexpr Index patches_in_a_batch = 10;
constexpr Index patch_side = 72;
constexpr double fresh_rate = 3e-3;
constexpr double tuning_rate = 1e-3;
constexpr double level = (1 + ErrorNetwork::level) / 2;  // Of each side.

/// For each channel: the features, the truth less the mean, and how much each pixel counts.
std::vector<Tensor> read_examples(const fs::path& path) {
  auto images = parse_safetensors(MappedFile(path).bytes()).tensors;
  const Tensor& truth = images.at("truth");
  const Tensor& residual = images.at("residual");
  const Index stride = truth.size(1) / residual.size(1);
  const OperatorPointer optics = compose(make_blur(images.at("psf")), make_binning(stride));
  const Box frame = Box::of(size_of(truth));
  const Box window = fast_window(frame.grown(ErrorNetwork::halo), stride);
  const Tensor padded = reframe(residual, frame.coarsened(stride), window.coarsened(stride), 0);
  const Tensor echo = crop(echo_of(*optics, padded, window), window, frame);
  const Tensor features =
      ErrorNetwork::features({images.at("mean"), images.at("variance"), images.at("noise_variance"),
                              repeat_pixels(residual, stride), pooled(echo)});
  const Tensor unit = features.select(1, -1);
  const Tensor slope = gradient_energy(truth);
  // Wide intervals weigh more in a score, and users look at edges.
  const Tensor importance = (unit / (unit + truth.max())).sqrt() *
                            at::where(slope > finite_quantile(slope, 0.9), 2.0, 1.0);
  return at::cat({features, at::stack({truth - images.at("mean"), importance}, 1)}, 1).unbind();
}

Tensor random_batch(const std::vector<Tensor>& examples, Dice dice) {
  std::vector<Tensor> patches;
  while (std::ssize(patches) < patches_in_a_batch) {
    const Tensor& example = examples[dice.below(std::ssize(examples))];
    const Tensor patch = random_crop(example, patch_side, dice);
    patches.push_back(turn(patch, dice.below(8)));
  }
  return at::stack(patches);
}

/// The pinball loss of the logarithms.
Tensor loss_of(const ErrorNetwork& network, const Tensor& batch) {
  const Tensor bounds = network(batch.slice(1, 0, -2));
  const Tensor errors = at::stack({-batch.select(1, -2), batch.select(1, -2)}, 1).relu_();
  const Tensor excess = (errors + 0.02 * bounds.detach()).log() - bounds.log();
  return (batch.slice(1, -1) * at::maximum(level * excess, (level - 1) * excess)).mean();
}

void train(const fs::path& folder, Index steps, const fs::path& output, const fs::path& start) {
  std::vector<Tensor> examples;
  for (const fs::path& path : std::set<fs::path>(fs::directory_iterator(folder), {}))
    std::ranges::copy(read_examples(path), std::back_inserter(examples));
  const Comm comm(MPI_COMM_SELF);
  const NoiseKey key(0);
  Muon optimiser(start.empty() ? UNet::random_weights(ErrorNetwork::shape, key)
                               : parse_safetensors(MappedFile(start).bytes()),
                 at::kCPU);
  const double peak_rate = start.empty() ? fresh_rate : tuning_rate;
  const auto loss_on = [&](Index batch) {
    return loss_of({optimiser.weights(at::kFloat), at::kCPU},
                   random_batch(examples, Dice(key / batch)));
  };
  for (Index step = 0; step < steps; ++step) {
    if (step % ceil_div(steps, 10) == 0)
      std::cout << fmt::format("Step {}: loss {:.5f}", step, scalar(loss_on(-1))) << '\n'
                << std::flush;
    loss_on(step).backward();
    optimiser.step(comm, peak_rate * rate_share(step, ratio(step, steps)));
  }
  write_whole(output, to_safetensors(optimiser.weights(at::kHalf)));
}

}  // namespace
}  // namespace tessera

int main(int argc, char** argv) try {
  tessera::require(argc == 4 || argc == 5, "usage: train_errors FOLDER STEPS OUTPUT [START]");
  MPI_Init(&argc, &argv);
  tessera::train(argv[1], std::stoll(argv[2]), argv[3], argc == 5 ? argv[4] : "");
  MPI_Finalize();
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
