#include "networks/layers.hpp"

#include "support.hpp"

namespace tessera {
namespace {

TEST(Conv, AgreesWithAConvolutionInDoublePrecision) {
  Dice dice(NoiseKey(5));
  for (int trial = 0; trial < 40; ++trial) {
    const Index inputs = 24 + dice.below(50);
    const Index outputs = 24 + dice.below(50);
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
    EXPECT_LT(error(conv(backend.activations(x), Activation::silu), exact * exact.sigmoid()), 5e-6) << trial;
    const Tensor total = exact + sum;
    EXPECT_LT(error(conv.added_to(backend.activations(sum), backend.activations(x)), total), 5e-6)
        << trial;
  }
}

}  // namespace
}  // namespace tessera
