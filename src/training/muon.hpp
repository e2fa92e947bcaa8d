#pragma once

#include "networks/weights.hpp"
#include "parallel/comm.hpp"

namespace tessera {

/// Convolution weights under the Muon optimiser (Jordan et al., 2024): momentum, orthogonalised.
/// Weights of one shape are stacked, so that a step is a few large operations.
class Muon {
 public:
  /// `state` holds the weights, and their momenta if it came from state().
  Muon(const Weights& state, at::Device device);

  /// The weights in `type`, connected to the gradients.
  Weights weights(at::ScalarType type) const;
  /// Collective. Applies the sum of all ranks' gradients, and clears them.
  void step(const Comm& comm, double rate);
  Weights state() const;

 private:
  struct Group {
    std::vector<std::string> names;
    Tensor values;  // count x outputs x rows x columns x inputs
    Tensor momentum;
  };

  std::vector<Group> groups_;
};

/// The share of the peak learning rate: it rises for a few steps, and falls to 0 when all is done.
inline double rate_share(Index step, double done) {
  return std::min(1.0, ratio(step + 1, 50)) * (1 - done);
}

}  // namespace tessera
