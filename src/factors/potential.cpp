#include "factors/potential.hpp"

#include <array>

#include "base/fused.hpp"

namespace tessera {
namespace {

/// Draws of a gradient are over-relaxed: this is their correlation with the value before.
constexpr float swing = -0.8F;
/// The share of their deviation that is then new: sqrt(1 - swing^2).
constexpr float renewed = 0.6F;

/// The two components of a site: tensors, or one site's floats.
template <class T>
struct Planar {
  T down, across;

  T dot(const Planar& other) const { return down * other.down + across * other.across; }
  T length() const { return sqrt(dot(*this)); }
  Planar plus(const auto& share, const Planar& other) const {
    return {down + share * other.down, across + share * other.across};
  }
  Planar toward(float share, const Planar& other) const {
    return plus(share, other.plus(-1.F, *this));
  }
};

Planar<Tensor> components_of(const Tensor& z) { return {z.chunk(2)[0], z.chunk(2)[1]}; }

/// Tries a `move` that keeps the Gaussian that a plane under the cone would give, which nearly
/// always fits. The move is given that Gaussian's mean.
template <class T>
std::array<T, 2> metropolis_step(const auto& move, const Planar<T>& old, const Planar<T>& centre,
                                 const T& uniform, const T& rho, const T& weight) {
  const T slope_over_centre = 1 / sqrt(centre.dot(centre) + 2 * rho * rho);
  const Planar<T> tried = move(centre.plus(-weight * rho * rho * slope_over_centre, centre));
  const T gain =
      slope_over_centre * (centre.dot(tried) - centre.dot(old)) + old.length() - tried.length();
  const auto accepted = logarithm(uniform) < weight * gain;
  return {where(accepted, tried.down, old.down), where(accepted, tried.across, old.across)};
}

class TotalVariation : public Potential {
 public:
  explicit TotalVariation(Tensor weight) : weight_(std::move(weight)) {}

  Index components() const override { return 2; }
  Tensor energy(const Tensor& z) const override {
    const auto formula = [](const auto& down, const auto& across, const auto& weight) {
      return std::array{weight * Planar{down, across}.length()};
    };
    const auto [down, across] = components_of(z);
    return fused(formula, down, across, weight_);
  }
  Tensor gradient(const Tensor& z) const override {
    const auto formula = [](const auto& down, const auto& across, const auto& weight) {
      const auto factor = weight / (Planar{down, across}.length() + 1e-20F);
      return std::array{factor * down, factor * across};
    };
    const auto [down, across] = components_of(z);
    return fused(formula, down, across, weight_);
  }
  Tensor prox(const Tether& tether) const override {
    const auto formula = [](const auto& down, const auto& across, const auto& threshold) {
      const auto factor = 1 - threshold / (Planar{down, across}.length() + 1e-20F);
      const auto kept = where(factor > 0, factor, 0.F);
      return std::array{kept * down, kept * across};
    };
    const auto [down, across] = components_of(tether.centre);
    return fused(formula, down, across, weight_ * of_sites(tether.rho).square());
  }
  Tensor draw(const Tensor& z, const Tether& tether, NoiseKey key, const Box& box) const override {
    const auto formula = [](const auto& z0, const auto& z1, const auto& c0, const auto& c1,
                            const auto& n0, const auto& n1, const auto& uniform, const auto& rho,
                            const auto& weight) {
      const Planar old{z0, z1};
      const auto move = [&](const auto& mean) {
        return mean.toward(swing, old).plus(renewed * rho, {n0, n1});
      };
      return metropolis_step(move, old, Planar{c0, c1}, uniform, rho, weight);
    };
    const Planar old = components_of(z);
    const Planar centre = components_of(tether.centre);
    const Planar noise = components_of(key.normal_like(z, box));
    fuse_into(z, formula, old.down, old.across, centre.down, centre.across, noise.down,
              noise.across, (key / "accept").uniform_like(old.down, box), of_sites(tether.rho),
              weight_);
    return z;
  }
  Tensor reflect(const Tensor& z, const Tether& tether, NoiseKey key,
                 const Box& box) const override {
    const auto formula = [](const auto& z0, const auto& z1, const auto& c0, const auto& c1,
                            const auto&... rest) {
      const Planar old{z0, z1};
      const auto move = [&](const auto& mean) { return mean.toward(-1, old); };
      return metropolis_step(move, old, Planar{c0, c1}, rest...);
    };
    const Planar old = components_of(z);
    const Planar centre = components_of(tether.centre);
    fuse_into(z, formula, old.down, old.across, centre.down, centre.across,
              key.uniform_like(old.down, box), of_sites(tether.rho), weight_);
    return z;
  }

 private:
  /// The two components of a site share their rho.
  Tensor of_sites(const Tensor& rho) const { return rho.narrow(0, 0, weight_.size(0)); }

  Tensor weight_;
};

class Smoothness : public Potential {
 public:
  explicit Smoothness(const Tensor& weight) : weight_(weight.repeat({2, 1, 1})) {}

  Index components() const override { return 2; }
  Tensor energy(const Tensor& z) const override { return sum_components(z * gradient(z)) / 2; }
  Tensor gradient(const Tensor& z) const override { return weight_ * z; }
  Tensor prox(const Tether& tether) const override {
    return tether.centre / (1 + weight_ * tether.rho.square());
  }
  Tensor draw(const Tensor& z, const Tether& tether, NoiseKey key, const Box& box) const override {
    const Tensor deviation = renewed * (weight_ + tether.rho.pow(-2)).rsqrt();
    return prox(tether).lerp_(z, swing).addcmul_(deviation, key.normal_like(z, box));
  }
  Tensor reflect(const Tensor& z, const Tether& tether, NoiseKey /*key*/,
                 const Box& /*box*/) const override {
    return prox(tether).lerp_(z, -1);
  }

 private:
  Tensor weight_;
};

class Misfit : public Potential {
 public:
  Misfit(LikelihoodPointer likelihood, Readings readings)
      : likelihood_(std::move(likelihood)),
        readings_(std::move(readings)),
        lost_(readings_.seen == 0) {}

  Tensor energy(const Tensor& z) const override {
    return likelihood_->energy(readings_, z).masked_fill(lost_, 0);
  }
  Tensor gradient(const Tensor& z) const override {
    return likelihood_->gradient(readings_, z).masked_fill(lost_, 0);
  }

 private:
  LikelihoodPointer likelihood_;
  Readings readings_;
  Tensor lost_;
};

}  // namespace

Tensor Potential::prox(const Tether& /*tether*/) const {
  throw std::logic_error("this potential has no prox");
}

Tensor Potential::log_density(const Tensor& z, const Tether& tether) const {
  const auto formula = [](const auto& value, const auto& centre, const auto& rho) {
    return std::array{-0.5F * (value - centre) * (value - centre) / (rho * rho)};
  };
  return sum_components(fused(formula, z, tether.centre, tether.rho)).sub_(energy(z));
}

Tensor Potential::reflect(const Tensor& z, const Tether& tether, NoiseKey key,
                          const Box& box) const {
  constexpr double farthest = 3;  // In units of rho. Slopes near a wall are not bounded.
  const Tensor pull = (tether.rho * gradient(tether.centre)).clamp_(-farthest, farthest);
  const Tensor mirrored = tether.centre.addcmul(tether.rho, pull, -1).lerp_(z, -1);
  const Tensor odds = log_density(mirrored, tether) - log_density(z, tether);
  return at::where(to_components(key.uniform_like(odds, box).log() < odds), mirrored, z);
}

Tensor Potential::draw(const Tensor& z, const Tether& tether, NoiseKey key, const Box& box) const {
  constexpr std::array lengths{0.25, 1.0, 3.0};  // In units of rho.
  const auto slope_at = [&](const Tensor& at) {
    return -gradient(at) * tether.rho - (at - tether.centre) / tether.rho;
  };
  // The mean move, in units of the try's length. It is bounded, as slopes near a wall are not.
  const auto drift = [](const Tensor& slope, double length) {
    return (slope * (length / 2)).tanh_().mul_(std::min(1.0, 1 / length));
  };
  const auto weigh = [&](const Tensor& at, const Tensor& noise, double length) {
    return log_density(at, tether) + sum_components(noise.square()) / 2 +
           static_cast<double>(components()) * std::log(length);
  };
  const auto try_from = [&](const Tensor& from, const Tensor& slope, double length,
                            NoiseKey attempt) {
    const Tensor noise = attempt.normal_like(z, box);
    const Tensor tried = from + length * tether.rho * (drift(slope, length) + noise);
    return std::pair{tried, weigh(tried, noise, length)};
  };

  // Pick a try in proportion to its weight.
  std::vector<Tensor> tries;
  std::vector<Tensor> weights;
  const Tensor slope = slope_at(z);
  for (const double length : lengths) {
    const auto [tried, weight] = try_from(z, slope, length, key / "try" / std::ssize(tries));
    tries.push_back(tried);
    weights.push_back(weight);
  }
  const Tensor forward = at::stack(weights);
  const Tensor total = forward.logsumexp(0);
  const Tensor running = (forward - total).exp_().cumsum(0);
  const Tensor picked = (running < (key / "pick").uniform_like(total, box) * running[-1]).sum(0);
  Tensor proposal = tries.front();
  for (Index i = 1; i < std::ssize(tries); ++i)
    proposal = at::where(to_components(picked == i), tries[i], proposal);

  // The tries that the reverse move would have made; the picked one leads back to z.
  const Tensor slope_back = slope_at(proposal);
  for (Index i = 0; i < std::ssize(lengths); ++i) {
    const double length = lengths.at(i);
    const Tensor noise_back = (z - proposal) / (length * tether.rho) - drift(slope_back, length);
    weights[i] = at::where(picked == i, weigh(z, noise_back, length),
                           try_from(proposal, slope_back, length, key / "back" / i).second);
  }
  const Tensor odds = total - at::stack(weights).logsumexp(0);
  const Tensor accepted =
      ((key / "accept").uniform_like(odds, box).log() < odds) | energy(z).isinf();
  return at::where(to_components(accepted), proposal, z);
}

PotentialPointer make_total_variation(const Tensor& weight) {
  return std::make_shared<TotalVariation>(weight);
}
PotentialPointer make_smoothness(const Tensor& weight) {
  return std::make_shared<Smoothness>(weight);
}
PotentialPointer make_misfit(LikelihoodPointer likelihood, Readings readings) {
  return std::make_shared<Misfit>(std::move(likelihood), std::move(readings));
}

}  // namespace tessera
