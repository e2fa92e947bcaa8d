#pragma once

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
  /// The first rho in heavy noise, as a share of the range, and the last, in noise deviations.
  double start;
  double end;
  /// At 0 rho falls geometrically. Above it, rho stays high for longer.
  double linger;

  /// How far the logarithm of rho has fallen, from 0 to 1, after this share of the sweeps.
  double cooled(double done) const { return done - linger * done * (1 - done); }
  Gains at(double rho_over_end) const;
};

/// Exact but for the noise that it keeps, or the overshoot that makes x's noise white whatever the
/// data pin down. For chains, the Gaussian prior, and bright sources.
inline constexpr Annealing cautious_annealing{
    .cool = {.z_noise = 0.893, .kept = 0.45},
    .hot = {.overshoot = 2, .data_variance = 2, .data_noise = 1.414},
    .start = 0.3,
    .end = 1.45,
    .linger = 0};

// clang-format off
/// These two were fitted by gradient descent through whole cycles; docs/methods.md says how.
inline constexpr Annealing annealing_for_draws{
    .cool = {.overshoot = 1.44, .data_variance = 0.8, .z_noise = 1.08, .data_noise = 0.5, .kept = -0.12, .dual = 0.21},
    .hot  = {.overshoot = 1.24, .data_variance = 0.8, .z_noise = 1.09, .data_noise = 0.5, .kept = -0.19, .dual = 0.52},
    .start = 0.35, .end = 1, .linger = 0.7};
inline constexpr Annealing annealing_for_an_estimate{
    .cool = {.overshoot = 1.44, .data_variance = 0.42, .z_noise = 0.79, .data_noise = 0, .kept = -0.67, .dual = 0.16},
    .hot  = {.overshoot = 1.37, .data_variance = 0.5,  .z_noise = 0.83, .data_noise = 0, .kept = -0.79, .dual = 0.42},
    .start = 0.29, .end = 1.65, .linger = 0.28};
// clang-format on

}  // namespace tessera
