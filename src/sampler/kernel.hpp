#pragma once

#include "factors/posterior.hpp"
#include "sampler/plan.hpp"

namespace tessera {

/// One sweep of every layer.
struct Sweep : Step {
  /// One for each layer that takes part. Those are the first layers.
  std::vector<NoiseKey> keys;
  /// For each of this rank's tiles.
  std::vector<bool> is_active;
  /// Kernels put each tile's sum of squared residuals and its number of readings here.
  std::vector<Tensor> misfits;
  /// A kernel sets this to send each variable to its mirror image across its conditional mean.
  bool reflects = false;

  NoiseKey key(const Tile& tile) const { return keys[tile.layer] / sweep; }
  /// Collective: for_each_tile on the active tiles.
  void for_each(const Layout& layout, const std::vector<Windows*>& inputs,
                const std::function<void(const Tile&)>& task) const {
    for_each_tile(layout, inputs, [&](const Tile& tile) {
      if (is_active[tile.slot]) task(tile);
    });
  }
};

/// Fields by name. A name may hold a stack of them.
using State = std::map<std::string, std::vector<Field*>>;

/// A Markov transition on tiled fields. All of it is collective.
class Kernel {
 public:
  virtual ~Kernel() = default;

  /// Sweep 0 starts from the data.
  virtual void advance(Sweep& sweep) = 0;
  /// After a sweep that gives a draw, that draw.
  virtual const Field& image() const = 0;
  /// What the next sweep reads.
  virtual State state() = 0;
  /// Frees what only a sweep in progress needs.
  virtual void release_scratch() = 0;
};

/// Split Gibbs with a denoiser: cycles, pnp-sgs and admm.
std::unique_ptr<Kernel> make_plug_and_play(const Posterior& posterior, const Plan& plan,
                                           const Layout& layout);
/// Split Gibbs with potentials: sgs, spa and admm.
std::unique_ptr<Kernel> make_split_gibbs(const Posterior& posterior, const Plan& plan,
                                         const Layout& layout);
/// ula, mala and myula.
std::unique_ptr<Kernel> make_langevin(const Posterior& posterior, const Plan& plan,
                                      const Layout& layout);

}  // namespace tessera
