#pragma once

#include <memory>

#include "grid/noise.hpp"

namespace tessera {

/// A window of the data.
struct Readings {
  Tensor value;      ///< 0 where nothing was seen.
  Tensor seen;       ///< 1 or 0.
  Tensor deviation;  ///< The user's noise map, if there is one.

  /// The values, with what was not seen filled in from nearby.
  Tensor filled() const;
};

/// Pixels that say "the model is `target`, give or take the root of `variance`", where `seen`.
struct GaussianData {
  Tensor target;
  Tensor variance;  ///< May be one value for each channel.
  Tensor seen;
};

/// Noise variance against level: `floor + slope * max(level - knee, 0)`, for each channel.
struct NoiseLaw {
  std::vector<double> floor;
  std::vector<double> slope;
  std::vector<double> knee;
};

/// How readings scatter round the model, pixel by pixel. Thread-safe.
class Likelihood {
 public:
  virtual ~Likelihood() = default;

  /// Whether the energy is quadratic, once the variance is taken at the readings' own level.
  virtual bool is_gaussian() const { return false; }
  /// Whether the variance changes with the model.
  virtual bool follows_level() const { return true; }

  /// Minus the logarithm of the density, up to a constant, and its derivative in the model.
  virtual Tensor energy(const Readings& readings, const Tensor& model) const = 0;
  virtual Tensor gradient(const Readings& readings, const Tensor& model) const = 0;
  virtual Tensor variance(const Readings& readings, const Tensor& model) const = 0;

  /// A Gaussian with the same gradient at `model`, which is itself only known to within `doubt`.
  virtual GaussianData near(const Readings& readings, const Tensor& model,
                            const Tensor& doubt) const;
  /// New readings of `model`, which covers `box`.
  virtual Tensor simulate(const Readings& readings, const Tensor& model, NoiseKey key,
                          const Box& box) const {
    return model + variance(readings, model).sqrt() * key.normal_like(model, box);
  }
};

using LikelihoodPointer = std::shared_ptr<const Likelihood>;

/// A noise map in the readings overrides the law.
LikelihoodPointer make_gaussian_noise(const NoiseLaw& law, at::Device device);

/// Counts of `law.slope` units each, above `law.knee`. Read noise, of variance `law.floor`, counts
/// as that many more photons, which has the right mean and variance. `least_counts` keeps the
/// weights of dark pixels finite.
LikelihoodPointer make_photon_noise(const NoiseLaw& law, const std::vector<double>& least_counts,
                                    at::Device device);

/// Readings at or above `level`, one value for each channel, only say "at least this".
LikelihoodPointer with_saturation(LikelihoodPointer base, const Tensor& level);

/// Student's t in place of the Gaussian, for cosmic rays and hot pixels.
LikelihoodPointer with_outliers(LikelihoodPointer base);

}  // namespace tessera
