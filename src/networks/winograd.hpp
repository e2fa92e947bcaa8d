#pragma once

#include "networks/winograd_group.hpp"

namespace tessera {

/// A 3 x 3 convolution with zero padding, in float32 on a CPU, by Winograd's F(4, 3) (Lavin and
/// Gray, 2016). A block of 4 x 4 outputs takes 36 products for each pair of channels, not 144.
/// oneDNN has no such kernel for these processors, and its direct one is already at their peak.
/// Images are batch x channels x rows x columns, and fastest with channels last.
class Winograd {
 public:
  /// With few channels the transforms cost more than they save. With many, the weights grow large.
  static bool suits(const Tensor& weight);
  /// The gradient by the weights, from the input and the gradient by the output.
  static Tensor weight_gradient(const Tensor& x, const Tensor& gradient);

  explicit Winograd(const Tensor& weight, const std::optional<Tensor>& bias = {});

  Tensor operator()(const Tensor& x, Activation then = Activation::none) const;
  /// sum + conv(x). May reuse the memory of `sum`.
  Tensor added_to(const Tensor& sum, const Tensor& x) const;
  /// x + mixing(then(conv(x))), in one pass over memory. `mixing` is inputs x outputs.
  Tensor residual_block(Activation then, const Tensor& mixing, const Tensor& x) const;

 private:
  void convolve(const winograd::Images& x,
                const std::function<void(winograd::Group&)>& finish) const;

  Tensor weight_;  // Points x inputs x outputs.
  Tensor bias_;    // For a row of a group.
};

/// The same without a bias, for training: autograd follows it, and goes back by the same method.
Tensor differentiable_winograd(const Tensor& x, const Tensor& weight);

}  // namespace tessera
