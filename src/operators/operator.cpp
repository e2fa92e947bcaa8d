#include "operators/operator.hpp"

#include "base/fused.hpp"

namespace tessera {

Tensor weighted_difference(const Tensor& target, const Tensor& value, const Tensor& weight) {
  return fused([](const auto& v, const auto& t, const auto& w) { return std::array{w * (t - v)}; },
               value, target, weight);
}

Tensor Operator::pull(const Tensor& x, const Tensor& target, const Tensor& weight,
                      const Box& window) const {
  return adjoint(weighted_difference(target, apply(x, window), weight), window);
}

}  // namespace tessera
