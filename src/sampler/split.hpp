#pragma once

#include "sampler/kernel.hpp"
#include "solver/quadratic.hpp"

namespace tessera {

/// A factor of the split posterior: a variable z with a potential, tied to D x.
class Split {
 public:
  struct Local {
    PotentialPointer potential;
    Tensor rho;
    /// Where z starts, if not at D x.
    Tensor start;
  };
  struct Definition {
    std::string name;
    OperatorPointer op;
    Index channels;
    /// The factor on a tile's core. With spa, rho is that of the whole tie.
    std::function<Local(const Step&, const Tile&)> on;
    /// The windows in which the x-step reads it.
    Windows::Shape shape;
    Method method;
  };

  /// Collective.
  Split(Definition definition, const Field& x);

  /// Collective: the z-step, and the step of the auxiliary or dual variable.
  void update(const Sweep& sweep);
  /// What D x is pulled toward.
  Windows& targets() { return targets_; }
  const Windows& targets() const { return targets_; }
  const Operator& op() const { return *definition_.op; }
  void add_to(State& state);

  /// The tie as the x-step sees it. Only for a factor that is the same on every tile.
  Quadratic tie(const Step& step, const Tile& tile) const;

 private:
  /// The deviation with which the x-step ties D x to its target, given the whole tie's.
  Tensor x_rho(const Tensor& rho) const;
  bool has_u() const { return definition_.method != Method::sgs; }

  Definition definition_;
  Field target_;  // z - u
  Field u_;
  Windows x_;
  Windows targets_;
};

}  // namespace tessera
