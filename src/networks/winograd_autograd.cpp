#include <torch/csrc/autograd/custom_function.h>

#include "networks/winograd.hpp"

namespace tessera {
namespace {

struct WinogradFunction : torch::autograd::Function<WinogradFunction> {
  using Context = torch::autograd::AutogradContext;

  static Tensor forward(Context* context, const Tensor& x, const Tensor& weight) {
    context->save_for_backward({x, weight});
    return Winograd(weight)(x);
  }

  static std::vector<Tensor> backward(Context* context, const std::vector<Tensor>& gradients) {
    const auto saved = context->get_saved_variables();
    const Winograd adjoint(saved[1].transpose(0, 1).flip({2, 3}));
    return {adjoint(gradients[0]), Winograd::weight_gradient(saved[0], gradients[0])};
  }
};

}  // namespace

Tensor differentiable_winograd(const Tensor& x, const Tensor& weight) {
  return WinogradFunction::apply(x, weight);
}

}  // namespace tessera
