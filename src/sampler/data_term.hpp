#pragma once

#include "sampler/split.hpp"
#include "solver/gaussian_solver.hpp"

namespace tessera {

/// The data as the x-step sees them: Gaussian.
///
/// Gaussian noise is that already. A chain splits any other likelihood, and so keeps a known
/// target. A cycle is too short for a split to mix, and takes the Gaussian that touches the
/// likelihood at the current image.
class DataTerm {
 public:
  /// Collective. A split likelihood follows `x`.
  DataTerm(const Posterior& posterior, const Plan& plan, const Field& x);

  const Windows::Shape& shape() const { return shape_; }
  Window window(const Tile& tile) const {
    return {readings_.box(tile), tile.core, even_[tile.slot], halo_};
  }
  bool is_split() const { return split_.has_value(); }
  Readings readings(const Tile& tile) const { return readings_.usable(tile); }

  /// Collective. Sets each active tile to the data, with holes filled.
  void start(const Sweep& sweep, Field& image) const;
  /// Collective. The likelihood's z-step, if it has one.
  void update(const Sweep& sweep);
  /// `inputs`, and what `gaussian` reads.
  std::vector<Windows*> with_inputs(std::vector<Windows*> inputs);

  /// `image` covers the window, and is the current estimate to within `doubt`.
  GaussianData gaussian(const Tile& tile, const Readings& readings, const Tensor& image,
                        const Tensor& doubt) const;
  /// The core's sum of squared residuals, and its number of readings.
  Tensor misfit(const Tile& tile, const Readings& readings, const Tensor& model) const;

  void add_to(State& state);

 private:
  Tensor split_rho(const Readings& readings) const;

  const Posterior& posterior_;
  bool is_chain_;
  Windows::Shape shape_;
  ReadingWindows readings_;
  Index halo_;
  std::vector<std::optional<Box>> even_;
  std::optional<Split> split_;
};

/// Adds the noise that turns a minimum into a draw, cut off at `limit` deviations.
inline void perturb(Tensor& target, const Tensor& deviation, NoiseKey key, const Box& window,
                    double limit = infinity) {
  Tensor noise = key.normal_like(target, window);
  if (limit < infinity) noise.clamp_(-limit, limit);
  target = at::addcmul_out(noise, target, deviation, noise);
}

}  // namespace tessera
