#include "factors/likelihood.hpp"

#include <numbers>

#include "base/filters.hpp"

namespace tessera {
namespace {

class GaussianNoise : public Likelihood {
 public:
  GaussianNoise(const NoiseLaw& law, at::Device device)
      : floor_(per_channel(law.floor, device)),
        slope_(per_channel(law.slope, device)),
        knee_(per_channel(law.knee, device)),
        sloped_(std::ranges::max(law.slope) > 0) {}

  bool is_gaussian() const override { return true; }
  bool follows_level() const override { return sloped_; }

  Tensor energy(const Readings& readings, const Tensor& model) const override {
    return gradient(readings, model) * (model - readings.value) / 2;
  }
  Tensor gradient(const Readings& readings, const Tensor& model) const override {
    return (model - readings.value) / variance(readings, readings.value);
  }
  Tensor variance(const Readings& readings, const Tensor& model) const override {
    if (readings.deviation.defined()) return readings.deviation.square();
    return sloped_ ? floor_.addcmul(slope_, (model - knee_).relu_()) : floor_;
  }

 private:
  Tensor floor_, slope_, knee_;
  bool sloped_;
};

class PhotonNoise : public Likelihood {
 public:
  PhotonNoise(const NoiseLaw& law, const std::vector<double>& least_counts, at::Device device)
      : photon_(per_channel(law.slope, device)),
        zero_(per_channel(law.knee, device)),
        read_counts_(per_channel(law.floor, device) / photon_.square()),
        least_counts_(per_channel(least_counts, device)) {}

  Tensor energy(const Readings& readings, const Tensor& model) const override {
    const Tensor mean = counts(model);
    const Tensor found = counts(readings.value).relu_();
    // Taken from its minimum, so that float32 holds it at high counts.
    const Tensor energy =
        mean - found - at::special_xlog1py(found, (mean - found) / found.clamp_min(1e-6));
    return energy.masked_fill(mean <= 0, infinity);
  }
  Tensor gradient(const Readings& readings, const Tensor& model) const override {
    return (1 - counts(readings.value).relu_() / counts(model).clamp_min_(1e-3)) / photon_;
  }
  Tensor variance(const Readings& /*readings*/, const Tensor& model) const override {
    return (counts(at::maximum(model, zero_)).clamp_min_(least_counts_)).mul_(photon_.square());
  }
  Tensor simulate(const Readings& /*readings*/, const Tensor& model, NoiseKey key,
                  const Box& box) const override {
    const Tensor photons = key.poisson(((model - zero_) / photon_).relu_(), box);
    return zero_ +
           photon_ * (photons + read_counts_.sqrt() * (key / "read").normal_like(model, box));
  }

 private:
  Tensor counts(const Tensor& level) const { return (level - zero_) / photon_ + read_counts_; }

  Tensor photon_, zero_, read_counts_, least_counts_;
};

class Saturated : public Likelihood {
 public:
  Saturated(LikelihoodPointer base, Tensor level)
      : base_(std::move(base)), level_(std::move(level)) {}

  Tensor energy(const Readings& readings, const Tensor& model) const override {
    return at::where(is_full(readings), -at::special_log_ndtr(-shortfall(readings, model)),
                     base_->energy(readings, model));
  }
  Tensor gradient(const Readings& readings, const Tensor& model) const override {
    return at::where(is_full(readings), -hazard(shortfall(readings, model)) / deviation(readings),
                     base_->gradient(readings, model));
  }
  Tensor variance(const Readings& readings, const Tensor& model) const override {
    return base_->variance(readings, model);
  }

  /// A full pixel pulls a model below the level up to it, and says nothing of one above.
  GaussianData near(const Readings& readings, const Tensor& model,
                    const Tensor& doubt) const override {
    GaussianData data = base_->near(readings, model, doubt);
    const Tensor full = is_full(readings);
    const Tensor t = shortfall(readings, model);
    const Tensor expected = model + deviation(readings) * hazard(t);
    data.target = at::where(full, expected, data.target);
    // It pulls only gently while the model is in doubt, or a star would be pressed flat at the
    // level.
    data.variance = data.variance + full * (16 * doubt).square();
    data.seen = data.seen.masked_fill(full & (t < -1), 0);
    return data;
  }
  Tensor simulate(const Readings& readings, const Tensor& model, NoiseKey key,
                  const Box& box) const override {
    return at::minimum(base_->simulate(readings, model, key, box), level_);
  }

 private:
  Tensor is_full(const Readings& readings) const { return readings.value >= level_; }
  Tensor deviation(const Readings& readings) const {
    return base_->variance(readings, level_).sqrt();
  }
  Tensor shortfall(const Readings& readings, const Tensor& model) const {
    return (level_ - model) / deviation(readings);
  }
  /// The mean of a standard normal, given that it exceeds t.
  static Tensor hazard(const Tensor& t) {
    return std::sqrt(2 / std::numbers::pi) / at::special_erfcx(t / std::numbers::sqrt2);
  }

  LikelihoodPointer base_;
  Tensor level_;
};

class HeavyTailed : public Likelihood {
 public:
  explicit HeavyTailed(LikelihoodPointer base) : base_(std::move(base)) {}

  Tensor energy(const Readings& readings, const Tensor& model) const override {
    return (freedom + 1) / 2 *
           ((model - readings.value).square() / (freedom * own_variance(readings))).log1p();
  }
  Tensor gradient(const Readings& readings, const Tensor& model) const override {
    const Tensor miss = model - readings.value;
    return (freedom + 1) * miss / (freedom * own_variance(readings) + miss.square());
  }
  Tensor variance(const Readings& readings, const Tensor& model) const override {
    return base_->variance(readings, model);
  }

  GaussianData near(const Readings& readings, const Tensor& model,
                    const Tensor& doubt) const override {
    const Tensor usual = variance(readings, model);
    const Tensor surprise = (model - readings.value).square() / (usual + doubt.square());
    // Gross outliers would have next to no weight, and dropping them helps the solver.
    return {readings.value, usual * (freedom + surprise) / (freedom + 1),
            readings.seen * (surprise < 64)};
  }

 private:
  static constexpr double freedom = 5;
  Tensor own_variance(const Readings& readings) const { return variance(readings, readings.value); }

  LikelihoodPointer base_;
};

}  // namespace

Tensor Readings::filled() const {
  return fill_holes(value.masked_fill(seen == 0, not_a_number), 0.5);
}

GaussianData Likelihood::near(const Readings& readings, const Tensor& model,
                              const Tensor& doubt) const {
  if (!follows_level()) return {readings.value, variance(readings, model), readings.seen};
  // A rough model can be near 0 under a bright reading, which would then seem far too precise.
  const Tensor lowest = readings.value - 2 * variance(readings, readings.value).sqrt();
  const Tensor level = lowest.clamp(model, model + 16 * doubt);
  return {readings.value, variance(readings, level), readings.seen};
}

LikelihoodPointer make_gaussian_noise(const NoiseLaw& law, at::Device device) {
  return std::make_shared<GaussianNoise>(law, device);
}

LikelihoodPointer make_photon_noise(const NoiseLaw& law, const std::vector<double>& least_counts,
                                    at::Device device) {
  return std::make_shared<PhotonNoise>(law, least_counts, device);
}

LikelihoodPointer with_saturation(LikelihoodPointer base, const Tensor& level) {
  return std::make_shared<Saturated>(std::move(base), level);
}

LikelihoodPointer with_outliers(LikelihoodPointer base) {
  return std::make_shared<HeavyTailed>(std::move(base));
}

}  // namespace tessera
