#include "solver/quadratic.hpp"

#include "base/fused.hpp"

namespace tessera {
namespace {

/// The sum of D' between(term, D x).
Tensor summed(const std::vector<Quadratic>& terms, const Tensor& x, const Box& box,
              const auto& between) {
  Tensor sum;
  for (const Quadratic& term : terms) {
    const Tensor part = term.op->adjoint(between(term, term.op->apply(x, box)), box);
    sum = sum.defined() ? sum.add_(part) : part;
  }
  return sum;
}

}  // namespace

Tensor weighted_difference(const Tensor& target, const Tensor& value, const Tensor& weight) {
  return fused([](const auto& v, const auto& t, const auto& w) { return std::array{w * (t - v)}; },
               value, target, weight);
}

Tensor descent(const std::vector<Quadratic>& terms, const Tensor& x, const Box& box) {
  return summed(terms, x, box, [](const Quadratic& term, const Tensor& image) {
    return weighted_difference(term.target, image, term.weight);
  });
}

LinearMap system_of(const std::vector<Quadratic>& terms, const Box& box) {
  return [&terms, box](const Tensor& x) {
    return summed(terms, x, box,
                  [](const Quadratic& term, const Tensor& image) { return term.weight * image; });
  };
}

}  // namespace tessera
