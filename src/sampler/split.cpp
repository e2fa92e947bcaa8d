#include "sampler/split.hpp"

#include "operators/fourier.hpp"

namespace tessera {
namespace {

/// SPA gives this share of the tie's variance to its auxiliary variable.
constexpr double auxiliary_share = 0.1;

}  // namespace

Split::Split(Definition definition, const Field& x)
    : definition_(std::move(definition)),
      target_(x.layout(), definition_.channels, op().stride()),
      u_(x.layout(), definition_.channels, op().stride()),
      x_(x, x.layout(),
         [&](const Box& core) { return fast_window(core.grown(op().reach()), op().stride()); }),
      targets_(target_, x.layout(), definition_.shape) {}

Tensor Split::x_rho(const Tensor& rho) const {
  return definition_.method == Method::spa ? std::sqrt(1 - auxiliary_share) * rho : rho;
}

void Split::update(const Sweep& sweep) {
  sweep.for_each(target_.layout(), {&x_}, [&](const Tile& tile) {
    const Box& window = x_.box(tile.slot);
    const Tensor image = crop(op().apply(x_[tile.slot], window), window, tile.core);
    const Local local = definition_.on(sweep, tile);
    const NoiseKey key = sweep.key(tile) / definition_.name;
    const Method method = definition_.method;
    const Tether tether{has_u() ? image + u_[tile] : image, x_rho(local.rho)};
    if (sweep.sweep == 0) target_.set(tile, local.start.defined() ? local.start : image);
    target_.change(tile, [&](Tensor& z) {
      if (method == Method::spa) z += u_[tile];
      z = method == Method::admm ? local.potential->prox(tether)
          : sweep.reflects       ? local.potential->reflect(z, tether, key, tile.core)
                                 : local.potential->draw(z, tether, key, tile.core);
      if (method == Method::admm) {
        u_.set(tile, tether.centre - z);
      } else if (method == Method::spa) {
        u_.set(tile, auxiliary_share * (z - image) + std::sqrt(auxiliary_share) * tether.rho *
                                                         (key / "u").normal_like(z, tile.core));
      }
      if (has_u()) z -= u_[tile];
    });
  });
}

Quadratic Split::tie(const Step& step, const Tile& tile) const {
  const Local local = definition_.on(step, tile);
  const Tensor target = targets_[tile.slot];
  return {&op(), local.potential->tie_weight(target, x_rho(local.rho)), target};
}

void Split::add_to(State& state) {
  state[definition_.name] = {&target_};
  if (has_u()) state[definition_.name + "_u"] = {&u_};
}

}  // namespace tessera
