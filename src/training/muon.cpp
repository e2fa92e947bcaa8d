#include "training/muon.hpp"

namespace tessera {
namespace {

constexpr double momentum_kept = 0.95;
constexpr double weight_decay = 0.1;
constexpr const char* momentum_suffix = ".momentum";

/// Newton-Schulz steps that bring all singular values of each matrix near 1. The matrices are wide,
/// so the steps are taken on their small Gram matrices, and applied once.
Tensor orthogonalise(const Tensor& matrices) {
  if (matrices.size(1) > matrices.size(2)) return orthogonalise(matrices.mT()).mT();
  const Tensor x =
      matrices / (at::linalg_vector_norm(matrices, 2, at::IntArrayRef{1, 2}, true) + 1e-20);
  const auto step_for = [](const Tensor& gram) {
    Tensor step = at::baddbmm(gram, gram, gram, -4.775, 2.0315);
    step.diagonal(0, 1, 2).add_(3.4445);
    return step;
  };
  Tensor gram = x.bmm(x.mT());
  Tensor step = step_for(gram);
  Tensor all_steps = step;
  for (int i = 1; i < 5; ++i) {
    gram = step.bmm(gram).bmm(step);
    step = step_for(gram);
    all_steps = step.bmm(all_steps);
  }
  return all_steps.bmm(x);
}

void sum_over_ranks(const Comm& comm, const Tensor& values) {
  if (comm.size() == 1) return;
  const Tensor host = values.cpu().contiguous();
  MPI_Allreduce(MPI_IN_PLACE, host.data_ptr(), mpi_count(host.numel()), MPI_FLOAT, MPI_SUM,
                comm.raw());
  values.copy_(host);
}

void unstack(const std::vector<std::string>& names, const char* suffix, const Tensor& stacked,
             Weights& into) {
  const auto parts = stacked.unbind();
  for (std::size_t i = 0; i < names.size(); ++i)
    into.tensors[names[i] + suffix] = parts[i].permute({0, 3, 1, 2});
}

}  // namespace

Muon::Muon(const Weights& state, at::Device device) {
  std::map<std::vector<Index>, std::vector<std::string>> by_shape;
  for (const auto& [name, weight] : state.tensors) {
    if (name.ends_with(".weight")) by_shape[weight.sizes().vec()].push_back(name);
  }
  for (const auto& entry : by_shape) {
    const auto stack = [&](const std::string& suffix) {
      std::vector<Tensor> parts;
      for (const auto& name : entry.second) {
        const auto found = state.tensors.find(name + suffix);
        parts.push_back(found == state.tensors.end() ? at::zeros(entry.first)
                                                     : found->second.to(at::kFloat));
      }
      return at::stack(parts).permute({0, 1, 3, 4, 2}).contiguous().to(device);
    };
    groups_.push_back({entry.second, stack("").requires_grad_(), stack(momentum_suffix)});
  }
}

Weights Muon::weights(at::ScalarType type) const {
  Weights weights;
  for (const Group& group : groups_) unstack(group.names, "", group.values.to(type), weights);
  return weights;
}

void Muon::step(const Comm& comm, double rate) {
  const at::NoGradGuard no_gradients;
  for (Group& group : groups_) {
    const Tensor gradient = std::exchange(group.values.mutable_grad(), {});
    sum_over_ranks(comm, gradient);
    group.momentum.lerp_(gradient, 1 - momentum_kept);
    const Tensor direction = orthogonalise(gradient.lerp(group.momentum, momentum_kept).flatten(2));
    // This gives every weight a step of about 0.2 * rate, whatever the layer's shape.
    const double scale =
        0.2 * std::sqrt(static_cast<double>(std::max(direction.size(1), direction.size(2))));
    group.values.mul_(1 - rate * weight_decay)
        .sub_(direction.reshape(group.values.sizes()), rate * scale);
  }
}

Weights Muon::state() const {
  Weights state;
  for (const Group& group : groups_) {
    unstack(group.names, "", group.values.detach(), state);
    unstack(group.names, momentum_suffix, group.momentum, state);
  }
  return state;
}

}  // namespace tessera
