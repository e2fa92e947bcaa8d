#include "networks/layers.hpp"

#include <ATen/Parallel.h>

#include "support.hpp"

namespace tessera {
namespace {

TEST(Conv, AgreesWithAConvolutionInDoublePrecision) {
  Dice dice(NoiseKey(5));
  for (int trial = 0; trial < 40; ++trial) {
    const Index inputs = 1 + dice.below(trial % 5 == 0 ? 16 : 140);
    const Index outputs = 1 + dice.below(trial % 5 == 0 ? 16 : 140);
    const Index batch = 1 + dice.below(2);
    const Box box = Box::of({1 + dice.below(trial * 2 + 1), 1 + dice.below(trial * 2 + 1)});
    const auto random = [&](Index channels, const Box& shape) {
      return dice.key().normal(channels, shape, at::kCPU).contiguous();
    };
    const Tensor weight = random(outputs * inputs, Box::of({3, 3})).unflatten(0, {outputs, -1});
    const Tensor bias = random(outputs, Box::of({1, 1})).flatten() * (trial % 2);
    const Tensor x = random(batch * inputs, box).unflatten(0, {batch, -1});
    const Tensor sum = random(batch * outputs, box).unflatten(0, {batch, -1});
    const Tensor exact =
        at::conv2d(x.to(at::kDouble), weight.to(at::kDouble), bias.to(at::kDouble), 1, 1);

    Weights weights{.tensors = {{"c.weight", weight}}};
    if (trial % 2 == 1) weights.tensors["c.bias"] = bias;
    const Backend backend;
    Parameters parameters(weights, backend);
    const Conv conv(parameters, "c", 3);
    const auto error = [&](const Tensor& found, const Tensor& wanted) {
      return scalar((found - wanted).abs().max() / exact.abs().max());
    };
    EXPECT_LT(error(conv(x), exact), 5e-6) << trial;
    EXPECT_LT(error(conv(backend.activations(x), Activation::relu), exact.relu()), 5e-6) << trial;
    EXPECT_LT(error(conv(backend.activations(x), Activation::silu), exact * exact.sigmoid()), 5e-6)
        << trial;
    const Tensor total = exact + sum;
    EXPECT_LT(error(conv.added_to(backend.activations(sum), backend.activations(x)), total), 5e-6)
        << trial;
  }
}

TEST(Conv, HasTheGradientsOfAConvolutionInDoublePrecision) {
  Dice dice(NoiseKey(6));
  for (int trial = 0; trial < 12; ++trial) {
    const Index inputs = 1 + dice.below(64);
    const Index outputs = 1 + dice.below(64);
    const Box box = Box::of({1 + dice.below(50), 1 + dice.below(50)});
    const auto random = [&](Index count, Index channels, const Box& shape) {
      return dice.key().normal(count * channels, shape, at::kCPU).unflatten(0, {count, -1}).clone();
    };
    const Tensor weight = random(outputs, inputs, Box::of({3, 3})).div_(20).requires_grad_();
    const Tensor x = random(3, inputs, box).requires_grad_();
    const Tensor slope = random(3, outputs, box);
    const auto gradients_of = [&](const Tensor& y) {
      (y * slope).sum().backward();
      return std::array{std::exchange(x.mutable_grad(), {}),
                        std::exchange(weight.mutable_grad(), {})};
    };
    const auto exact =
        gradients_of(at::silu(at::conv2d(x.to(at::kDouble), weight.to(at::kDouble), {}, 1, 1)));

    const Weights weights{.tensors = {{"c.weight", weight}}};
    const Backend backend;
    Parameters parameters(weights, backend);
    at::set_num_threads(1 + trial % 2);
    const auto found =
        gradients_of(Conv(parameters, "c", 3)(backend.activations(x), Activation::silu));
    at::set_num_threads(1);
    for (const std::size_t i : {0, 1})
      EXPECT_LT(scalar((found[i] - exact[i]).abs().max() / exact[i].abs().max()), 2e-5) << trial;
  }
}

TEST(ResidualBlocks, AgreeWithDoublePrecisionOnThisDevice) {
  Dice dice(NoiseKey(7));
  for (int trial = 0; trial < 36; ++trial) {
    const Backend backend = Backend::choose(machine().device(), trial < 24 ? "auto" : "float32");
    const Index width = 48 + 16 * (trial % 6);
    const auto random = [&](Index count, const Size& size, double deviation) {
      const Tensor values = deviation * dice.key().normal(count * width, Box::of(size), at::kCPU);
      return values.unflatten(0, {count, -1}).to(backend.type).to(at::kDouble);
    };
    const Tensor opening = random(width, {3, 3}, 0.05);
    const Tensor closing = random(width, {1, 1}, 0.1);
    const Tensor x = random(1 + trial % 4 / 3, {1 + dice.below(40), 1 + dice.below(40)}, 1);
    const Tensor exact = x + at::conv2d(at::silu(at::conv2d(x, opening, {}, 1, 1)), closing);

    const Weights weights{.tensors = {{"b0.0.weight", opening}, {"b0.2.weight", closing}}};
    Parameters parameters(weights, backend);
    const ResidualBlocks blocks(parameters, Activation::silu, "b");
    const Tensor found = blocks(backend.activations(x.to(backend.device))).cpu();
    EXPECT_LT(scalar((found - exact).abs().max() / exact.abs().max()),
              backend.type == at::kFloat ? 1e-5 : 1e-2)
        << trial;
  }
}

}  // namespace
}  // namespace tessera
