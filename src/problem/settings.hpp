#pragma once

#include <limits>
#include <string>

#include "base/json.hpp"
#include "tessera/options.hpp"

namespace tessera {

/// What an option has to do with a checkpoint.
enum class Role : std::uint8_t {
  model,    ///< It must be the same to resume.
  content,  ///< It names files, whose content must be the same.
  free,     ///< It may change.
  launch,   ///< It may change, and a result does not record it.
};

struct OptionInfo {
  const char* name;
  Role role;
  const char* group;
  const char* value;
  const char* help;
  double least = std::numeric_limits<double>::lowest();
  double most = std::numeric_limits<double>::max();
};

/// Calls `visit(info, member)` for each option. The command line, its help, TOML files and the
/// checks of ranges and checkpoints all come from this one table.
template <class AnyOptions, class Visit>
void visit_options(AnyOptions& o, Visit visit) {
  using enum Role;
  using I = OptionInfo;
  // clang-format off
  visit(I{"hdu", content, "Input", "NAME", "A FITS extension, by name or number [SCI, or the first image]"}, o.hdu);
  visit(I{"dataset", content, "Input", "NAME", "An array of an HDF5 file or Zarr store [the only one]"}, o.dataset);
  visit(I{"plane", content, "Input", "N", "One plane of a stack, from 0 [all, each by itself]", 0}, o.plane);
  visit(I{"bands", content, "Input", "N,...", "These channels, from 0 [all]", 0}, o.bands);
  visit(I{"region", model, "Input", "X,Y,W,H", "Restore only these input pixels, from 0 [all]", 0, 1e9}, o.region);
  visit(I{"mask", content, "Input", "FILE", "Non-zero marks a lost pixel"}, o.mask);

  visit(I{"psf", content, "Optics", "PSF", "A file, gaussian:SIGMA, moffat:FWHM,BETA, airy:FWHM or widefield:NA,WAVELENGTH,PIXEL; repeat it for each band [none]"}, o.psf);
  visit(I{"psf-grid", model, "Optics", "COLS,ROWS", "The PSF file holds one plane for each cell of this grid over the image", 1, 64}, o.psf_grid);
  visit(I{"upsample", model, "Optics", "K", "Each input pixel is the mean of K x K output pixels [1]", 1, 16}, o.upsample);

  visit(I{"noise", content, "Noise", "SIGMA|FILE", "Gaussian deviation in the input's units [estimated, against level]"}, o.noise);
  visit(I{"variance", content, "Noise", "FILE", "Or its square"}, o.variance);
  visit(I{"weight", content, "Noise", "FILE", "Or the inverse of its square"}, o.weight);
  visit(I{"gain", model, "Noise", "G", "Photon noise, with G electrons per unit", 1e-30}, o.gain);
  visit(I{"read-noise", model, "Noise", "R", "In electrons [0]", 0}, o.read_noise);
  visit(I{"sky", model, "Noise", "S", "The level already subtracted, in the input's units [0]"}, o.sky);
  visit(I{"saturation", model, "Noise", "LEVEL", "Pixels at or above it only say \"at least this\" [the SATURATE card]"}, o.saturation);
  visit(I{"outliers", model, "Noise", "", "Allow for cosmic rays and hot pixels"}, o.outliers);

  visit(I{"prior", content, "Prior", "PRIOR", "builtin, a model's path, tv[:W] or gaussian[:W] [builtin]"}, o.prior);
  visit(I{"nonnegative", model, "Prior", "", "The image is nowhere below 0"}, o.nonnegative);

  visit(I{"method", model, "Sampler", "NAME", "cycles, pnp-sgs, sgs, spa, ula, mala, myula or admm [cycles with a network, else sgs]"}, o.method);
  visit(I{"draws", free, "Sampler", "N", "Draws to keep, from each chain [8 for cycles]", 1, 1e8}, o.draws);
  visit(I{"mc-error", free, "Sampler", "E", "cycles: stop when the mean's Monte Carlo error is at most this, in the input's units; then --draws is a limit [256]", 1e-30}, o.mc_error);
  visit(I{"sweeps", model, "Sampler", "N", "Sweeps of a cycle, an annealing or admm", 1, 1e7}, o.sweeps);
  visit(I{"cautious", model, "Sampler", "", "cycles and admm: anneal without the fitted gains, for a smoother result"}, o.cautious);
  visit(I{"rho", content, "Sampler", "RHO|FILE", "The final coupling, in the input's units"}, o.rho);
  visit(I{"reverse-steps", model, "Sampler", "N", "Network calls of a reverse diffusion", 0, 1e4}, o.reverse_steps);
  visit(I{"burn-in", model, "Sampler", "N", "Sweeps of a chain before its first draw", 0, 1e9}, o.burn_in);
  visit(I{"thin", model, "Sampler", "N", "Sweeps of a chain for each draw", 1, 1e6}, o.thin);
  visit(I{"chains", model, "Sampler", "N", "Independent chains [1]", 1, 256}, o.chains);
  visit(I{"reanneal", model, "Sampler", "N", "pnp-sgs: anneal again after every N sweeps; 0 for never", 0, 1e9}, o.reanneal);
  visit(I{"wavelet-start", model, "Sampler", "", "pnp-sgs: start each reverse diffusion at the noise that wavelets find in x"}, o.wavelet_start);
  visit(I{"early-stop", model, "Sampler", "", "pnp-sgs: stop each reverse diffusion halfway during burn-in"}, o.early_stop);
  visit(I{"seed", model, "Sampler", "S", "[0]"}, o.seed);

  visit(I{"level", free, "Result", "P", "The probability inside the intervals [0.9]", 0.01, 0.9999}, o.level);
  visit(I{"reference", free, "Result", "FILE...", "Clean images like this one, to calibrate on [the prior's own]"}, o.reference);
  visit(I{"no-calibration", free, "Result", "", "Give the raw intervals of the draws, which are too narrow"}, o.no_calibration);
  visit(I{"keep-draws", model, "Result", "", "Store the draws"}, o.keep_draws);
  visit(I{"regions", content, "Result", "FILE", "An image of labels: give each region's flux with its interval"}, o.regions);

  visit(I{"tile", model, "Machine", "N", "The longest side of a tile [512; 2048 on a GPU]", 8, 16384}, o.tile);
  visit(I{"threads", launch, "Machine", "N", "For each rank [its share of the node]", 1, 4096}, o.threads);
  visit(I{"device", launch, "Machine", "NAME", "auto, cpu, cuda or cuda:N [auto]"}, o.device);
  visit(I{"precision", free, "Machine", "NAME", "Of the network: auto, float32, bfloat16 or float16 [auto]"}, o.precision);

  visit(I{"checkpoint", launch, "Job", "PATH", "[OUTPUT.checkpoint]"}, o.checkpoint);
  visit(I{"checkpoint-every", launch, "Job", "TIME", "Like 2s, 10m or 23h50m [10m]"}, o.checkpoint_every);
  visit(I{"time-limit", launch, "Job", "TIME", "Checkpoint and exit with status 75 by then [the end of the SLURM job]"}, o.time_limit);
  visit(I{"restart", launch, "Job", "", "Discard any checkpoint"}, o.restart);
  visit(I{"dry-run", launch, "Job", "", "Check every input, print the memory and time needed, and stop"}, o.dry_run);
  // clang-format on
}

/// Refuses values out of range, and options that contradict each other.
void check_options(const Options& options);

/// The absolute paths of the files that the options name as inputs.
std::vector<std::string> input_files(const Options& options);

/// The options of one role that have a value.
Json settings_of(const Options& options, Role role);
/// A file for --config that repeats the run.
std::string to_toml(const Options& options);

}  // namespace tessera
