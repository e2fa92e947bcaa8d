// Trains errors.safetensors on the files that bench/restorations.py writes.

#include <mpi.h>

#include <iostream>

#include "base/error.hpp"
#include "base/filters.hpp"
#include "networks/error_network.hpp"
#include "training/muon.hpp"

namespace tessera {
namespace {

constexpr Index patches_in_a_batch = 10;
constexpr Index patch_side = 72;
constexpr double peak_rate = 3e-3;
constexpr double level = 0.9;

/// The features, then the size of the error and how much each pixel counts.
Tensor read_example(const fs::path& path) {
  auto images = parse_safetensors(MappedFile(path).bytes()).tensors;
  const Tensor& truth = images.at("truth");
  const Tensor features =
      ErrorNetwork::features({images.at("mean"), images.at("variance"), images.at("noise_variance"),
                              images.at("residual")})[0];
  const Tensor slope = gradient_energy(truth);
  // Wide intervals weigh more in a score, and users look at edges.
  const Tensor importance = (features[-1] / (features[-1] + truth.max())).sqrt() *
                            at::where(slope > finite_quantile(slope, 0.9), 2.0, 1.0);
  return at::cat({features, (images.at("mean") - truth).abs(), importance});
}

Tensor random_batch(const std::vector<Tensor>& examples, Dice dice) {
  std::vector<Tensor> patches;
  while (std::ssize(patches) < patches_in_a_batch) {
    const Tensor& example = examples[dice.below(std::ssize(examples))];
    const Size size = size_of(example);
    const Index top = dice.below(size.rows - patch_side + 1);
    const Box box = Box::at(top, dice.below(size.cols - patch_side + 1), {patch_side, patch_side});
    patches.push_back(turn(crop(example, Box::of(size), box), dice.below(8)));
  }
  return at::stack(patches);
}

/// The pinball loss of the logarithms.
Tensor loss_of(const ErrorNetwork& network, const Tensor& batch) {
  const Tensor bound = network(batch.slice(1, 0, -2));
  const Tensor excess = (batch.select(1, -2) + 0.02 * bound.detach()).log() - bound.log();
  return (batch.select(1, -1) * at::maximum(level * excess, (level - 1) * excess)).mean();
}

void train(const fs::path& folder, Index steps, const fs::path& output) {
  std::vector<Tensor> examples;
  for (const fs::path& path : std::set<fs::path>(fs::directory_iterator(folder), {}))
    examples.push_back(read_example(path));
  const Comm comm(MPI_COMM_SELF);
  const NoiseKey key(0);
  Muon optimiser(UNet::random_weights(ErrorNetwork::shape, key), at::kCPU);
  const auto loss_on = [&](Index batch) {
    return loss_of({optimiser.weights(at::kFloat), at::kCPU},
                   random_batch(examples, Dice(key / batch)));
  };
  for (Index step = 0; step < steps; ++step) {
    if (step % ceil_div(steps, 10) == 0)
      std::cout << fmt::format("Step {}: loss {:.5f}", step, scalar(loss_on(-1))) << '\n'
                << std::flush;
    loss_on(step).backward();
    optimiser.step(comm, peak_rate * std::min(1.0, ratio(step + 1, 30)) * (1 - ratio(step, steps)),
                   at::kFloat);
  }
  write_whole(output, to_safetensors(optimiser.weights(at::kHalf)));
}

}  // namespace
}  // namespace tessera

int main(int argc, char** argv) try {
  tessera::require(argc == 4, "usage: train_errors FOLDER STEPS OUTPUT");
  MPI_Init(&argc, &argv);
  tessera::train(argv[1], std::stoll(argv[2]), argv[3]);
  MPI_Finalize();
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
