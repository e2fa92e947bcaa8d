#pragma once

#include "base/numbers.hpp"

namespace tessera {

/// How a sweep with a denoiser departs from the exact Gibbs step, which these defaults describe.
struct Gains {
  /// x moves this many times as far as the solve says.
  double overshoot = 1;
  /// The solve takes the data's variance as this many times the true one.
  double data_variance = 1;
  /// The noise added to z, in units of rho, and to the data, in their own deviations.
  double z_noise = 1;
  double data_noise = 1;
  /// Shares of the noise that the last call removed. One goes back into z. The other is a dual
  /// variable, as in ADMM: it goes back only where the data can answer it.
  double kept = 0;
  double dual = 0;
};

/// A way down from a high rho to one near the noise.
struct Annealing {
  /// With rho near its end, and with rho over four times that.
  Gains cool, hot;
  /// The noise added to z is cut off at this many deviations. More noise than the denoiser is told
  /// of sharpens a draw, but its rare peaks would stay as points of light.
  double noise_limit = infinity;
  /// The first rho in heavy noise, as a share of the range, and the last, in noise deviations.
  double start;
  double end;
  /// At 0 rho falls geometrically. Above it, rho stays high for longer.
  double linger = 0;
  /// For each factor of e by which rho falls.
  double sweeps_per_fold = 5;
  Index fewest_sweeps = 16;
  /// With gaps in the data, or a wide blur.
  Index fewest_if_slow = fewest_sweeps;
  /// The result is the mean of this many last images, in which the added noise partly cancels.
  Index averaged = 1;
  /// Until the last sweep, data count as no more precise than rho over this. It bounds the x-step's
  /// iterations and reach.
  double sharpest = 32;

  /// How far the logarithm of rho has fallen, from 0 to 1, after this share of the sweeps.
  double cooled(double done) const { return done - linger * done * (1 - done); }
  Gains at(double rho_over_end) const;
};

// clang-format off
/// Exact but for the noise that it keeps, or the overshoot that makes x's noise white whatever the
/// data pin down.
inline constexpr Annealing cautious_draws{
    .cool = {.z_noise = 0.893, .kept = 0.45},
    .hot  = {.overshoot = 2, .data_variance = 2, .data_noise = 1.414},
    .start = 0.3, .end = 1.45};
/// ADMM, with x tied more loosely than z is denoised, which suits a denoiser that gives a mean.
inline constexpr Annealing cautious_estimate{
    .cool = {.data_variance = 0.31, .z_noise = 0, .data_noise = 0, .dual = 0.3},
    .hot  = {.data_variance = 0.31, .z_noise = 0, .data_noise = 0, .dual = 0.3},
    .start = 0.3, .end = 1};

/// These were fitted by gradient descent through whole cycles; docs/methods.md says how.
inline constexpr Annealing fitted_draws{
    .cool = {.overshoot = 1.44, .data_variance = 0.84, .z_noise = 1.1,   .data_noise = 0.5, .kept = -0.19, .dual = 0.22},
    .hot  = {.overshoot = 1.31, .data_variance = 0.9,  .z_noise = 1.125, .data_noise = 0.5, .kept = -0.2,  .dual = 0.53},
    .noise_limit = 2,
    .start = 0.39, .end = 1.04, .linger = 0.65, .fewest_sweeps = 12, .fewest_if_slow = 16};
inline constexpr Annealing fitted_estimate{
    .cool = {.overshoot = 1.39, .data_variance = 0.41, .z_noise = 0.74, .data_noise = 0, .kept = -0.75, .dual = 0.1},
    .hot  = {.overshoot = 1.36, .data_variance = 0.44, .z_noise = 0.84, .data_noise = 0, .kept = -0.86, .dual = 0.39},
    .noise_limit = 2,
    .start = 0.25, .end = 1.28, .linger = 0.1, .fewest_sweeps = 12, .averaged = 4};
/// Stars gather their light into points only from far above their blurred peaks. These gains are
/// for an empty ground. With `kept` near -1, as a free fit has it, some draws grow a dark border;
/// with more noise in z, false stars.
inline constexpr Annealing bright_draws{
    .cool = {.overshoot = 1.44, .data_variance = 0.84, .z_noise = 0.94, .data_noise = 0.5, .kept = -0.19, .dual = 0.22},
    .hot  = {.overshoot = 1.17, .data_variance = 0.41, .z_noise = 0.65, .data_noise = 0.5, .kept = -0.7,  .dual = 0.6},
    .start = 3, .end = 1.04, .linger = 0.65, .sweeps_per_fold = 3.5, .sharpest = 200};
// clang-format on

}  // namespace tessera
