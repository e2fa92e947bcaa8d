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
    const auto [potential, rho, start] = definition_.on(sweep, tile);
    const NoiseKey key = sweep.key(tile) / definition_.name;
    const Method method = definition_.method;
    const auto plus_u = [&](const Tensor& value) { return has_u() ? value + u_[tile] : value; };
    const Tether tether{plus_u(image), x_rho(rho)};
    const Tensor before = sweep.sweep > 0 ? plus_u(target_[tile]) : start.defined() ? start : image;
    const Tensor z = method == Method::admm ? potential->prox(tether)
                     : sweep.reflects       ? potential->reflect(before, tether, key, tile.core)
                                            : potential->draw(before, tether, key, tile.core);
    if (method == Method::admm) {
      u_.set(tile, tether.centre - z);
    } else if (method == Method::spa) {
      u_.set(tile, auxiliary_share * (z - image) + std::sqrt(auxiliary_share) * tether.rho *
                                                       (key / "u").normal_like(z, tile.core));
    }
    target_.set(tile, has_u() ? z - u_[tile] : z);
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
