#include "solver/quadratic.hpp"

#include "base/fused.hpp"

namespace tessera {

Tensor weighted_difference(const Tensor& target, const Tensor& value, const Tensor& weight) {
  return fused([](const auto& v, const auto& t, const auto& w) { return std::array{w * (t - v)}; },
               value, target, weight);
}

Tensor descent(const std::vector<Quadratic>& terms, const Tensor& x, const Box& box) {
  Tensor sum;
  for (const auto& [op, weight, target] : terms) {
    const Tensor part = op->adjoint(weighted_difference(target, op->apply(x, box), weight), box);
    sum = sum.defined() ? sum.add_(part) : part;
  }
  return sum;
}

LinearMap system_of(const std::vector<Quadratic>& terms, const Box& box) {
  return [&terms, box](const Tensor& x) {
    Tensor sum;
    for (const auto& [op, weight, target] : terms) {
      const Tensor part = op->adjoint(weight * op->apply(x, box), box);
      sum = sum.defined() ? sum.add_(part) : part;
    }
    return sum;
  };
}

}  // namespace tessera
