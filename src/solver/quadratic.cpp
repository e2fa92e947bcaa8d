#include "solver/quadratic.hpp"

namespace tessera {
namespace {

Tensor summed(const std::vector<Quadratic>& terms, const auto& part_of) {
  Tensor sum;
  for (const Quadratic& term : terms) sum = sum.defined() ? sum.add_(part_of(term)) : part_of(term);
  return sum;
}

}  // namespace

Tensor descent(const std::vector<Quadratic>& terms, const Tensor& x, const Box& box) {
  return summed(terms, [&](const Quadratic& term) {
    return term.op->pull(x, term.target, term.weight, box);
  });
}

LinearMap system_of(const std::vector<Quadratic>& terms, const Box& box) {
  return [&terms, box](const Tensor& x) {
    return summed(terms, [&](const Quadratic& term) {
      return term.op->adjoint(term.weight * term.op->apply(x, box), box);
    });
  };
}

}  // namespace tessera
