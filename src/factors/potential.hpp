#pragma once

#include "factors/likelihood.hpp"

namespace tessera {

/// Ties a split variable z to `centre`: its density is exp(-energy(z) - |z - centre|^2 / 2 rho^2).
struct Tether {
  Tensor centre;
  Tensor rho;
};

/// An energy that is a sum over sites. A site is one pixel of one channel or, for a gradient, the
/// two components there, which lie in the two halves of the channels. Thread-safe.
class Potential {
 public:
  virtual ~Potential() = default;

  virtual Index components() const { return 1; }
  /// One value for each site.
  virtual Tensor energy(const Tensor& z) const = 0;
  virtual Tensor gradient(const Tensor& z) const = 0;
  /// The mode of the tethered density.
  virtual Tensor prox(const Tether& tether) const;
  /// A step from `z`, which it may overwrite, that keeps the tethered density. Unless a potential
  /// knows better, it is multiple-try Metropolis on Langevin proposals of several lengths, which
  /// can cross modes.
  virtual Tensor draw(const Tensor& z, const Tether& tether, NoiseKey key, const Box& box) const;
  /// Another such step, to the mirror image of `z` across the density's middle if Metropolis's rule
  /// allows. It is cheap and goes far, but only draws change how far from the middle z lies.
  virtual Tensor reflect(const Tensor& z, const Tether& tether, NoiseKey key, const Box& box) const;
  /// The inverse of the variance with which the centre is tied to `z`.
  virtual Tensor tie_weight(const Tensor& /*z*/, const Tensor& rho) const { return rho.pow(-2); }

 protected:
  /// These two may share the memory of their argument.
  Tensor sum_components(const Tensor& z) const {
    return components() == 1 ? z : z.unflatten(0, {components(), -1}).sum(0);
  }
  Tensor to_components(const Tensor& sites) const {
    return components() == 1 ? sites : sites.repeat({components(), 1, 1});
  }

 private:
  Tensor log_density(const Tensor& z, const Tether& tether) const;
};

using PotentialPointer = std::shared_ptr<const Potential>;

/// weight * |z| and weight / 2 * |z|^2 for a gradient z, with one weight for each channel.
PotentialPointer make_total_variation(const Tensor& weight);
PotentialPointer make_smoothness(const Tensor& weight);
/// The energy of a model for these readings; nothing where they are lost.
PotentialPointer make_misfit(LikelihoodPointer likelihood, Readings readings);

}  // namespace tessera
