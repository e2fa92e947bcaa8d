#include "factors/bounds.hpp"

#include "base/fused.hpp"

namespace tessera {
namespace {

class LowerBound : public Potential {
 public:
  explicit LowerBound(Tensor least) : least_(std::move(least)) {}

  Tensor energy(const Tensor& z) const override {
    return at::zeros_like(z).masked_fill_(z < least_, infinity);
  }
  Tensor gradient(const Tensor& z) const override { return at::zeros_like(z); }
  Tensor prox(const Tether& tether) const override { return at::maximum(tether.centre, least_); }
  Tensor draw(const Tensor& z, const Tether& tether, NoiseKey key, const Box& box) const override {
    const Tensor room = ((tether.centre - least_) / tether.rho).to(at::kDouble).clamp_min(-30);
    const Tensor below =
        at::special_ndtri(key.uniform_like(z, box) * at::special_log_ndtr(room).exp());
    return least_ + tether.rho * (room - below).to(at::kFloat);
  }
  Tensor reflect(const Tensor& z, const Tether& tether, NoiseKey /*key*/,
                 const Box& /*box*/) const override {
    const auto formula = [](const auto& old, const auto& centre, const auto& bound) {
      return std::array{where(2 * centre - old >= bound, 2 * centre - old, old)};
    };
    return fused(formula, z, tether.centre, least_);
  }

 protected:
  const Tensor& least() const { return least_; }

 private:
  Tensor least_;
};

/// Given the centre's distance d from the bound, z's height h has an inverse Gaussian reciprocal:
/// (h - d)^2 / (rho h) is the square of a standard normal. Each value of that has two heights,
/// whose product is d^2 and whose odds are as their square roots.
class TaperingBound : public LowerBound {
 public:
  using LowerBound::LowerBound;

  Tensor tie_weight(const Tensor& z, const Tensor& rho) const override {
    const auto formula = [](const auto& value, const auto& width, const auto& bound) {
      const auto lowest = 1e-3F * width;  // Keeps the weight finite.
      return std::array{1 / (width * where(value - bound > lowest, value - bound, lowest))};
    };
    return fused(formula, z, rho, least());
  }
  Tensor draw(const Tensor& z, const Tether& tether, NoiseKey key, const Box& box) const override {
    const auto formula = [](const auto& distance, const auto& normal, const auto& uniform,
                            const auto& rho, const auto& bound) {
      const auto half = rho * normal * normal / 2;
      const auto upper = distance + half + sqrt(half * (half + 2 * distance));
      const auto is_upper = uniform * (upper + distance) <= upper;
      return std::array{bound + where(is_upper, upper, distance * distance / upper)};
    };
    return fused(formula, distance_of(tether), key.normal_like(z, box),
                 (key / "root").uniform_like(z, box), tether.rho, least());
  }
  Tensor reflect(const Tensor& z, const Tether& tether, NoiseKey key,
                 const Box& box) const override {
    const auto formula = [](const auto& old, const auto& distance, const auto& uniform,
                            const auto& bound) {
      const auto height = old - bound;
      const auto accepted = (height > 0) & (uniform * height < distance);
      return std::array{where(accepted, bound + distance * distance / height, old)};
    };
    return fused(formula, z, distance_of(tether), key.uniform_like(z, box), least());
  }

 private:
  Tensor distance_of(const Tether& tether) const { return (tether.centre - least()).abs_(); }
};

}  // namespace

PotentialPointer make_lower_bound(const Tensor& least) {
  return std::make_shared<LowerBound>(least);
}
PotentialPointer make_tapering_bound(const Tensor& least) {
  return std::make_shared<TaperingBound>(least);
}

}  // namespace tessera
