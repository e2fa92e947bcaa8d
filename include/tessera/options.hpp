#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace tessera {

/// The options of `tessera restore`, under the same names. docs/options.md explains them. What is
/// left empty is chosen from the input.
struct Options {
  std::string input;
  std::string output;
  std::string hdu;
  std::string dataset;
  std::optional<std::int64_t> plane;
  std::vector<std::int64_t> bands;
  /// X, Y, width and height.
  std::vector<std::int64_t> region;

  /// One for all bands, or one for each.
  std::vector<std::string> psf;
  /// Columns and rows.
  std::vector<std::int64_t> psf_grid;
  std::int64_t upsample = 1;
  std::string mask;

  std::string noise;
  std::string variance;
  std::string weight;
  std::optional<double> gain;
  std::optional<double> read_noise;
  std::optional<double> sky;
  std::optional<double> saturation;
  bool outliers = false;

  std::string prior = "builtin";
  bool nonnegative = false;

  std::string method;
  std::optional<std::int64_t> draws;
  std::optional<std::int64_t> sweeps;
  std::string rho;
  std::optional<std::int64_t> reverse_steps;
  std::optional<std::int64_t> burn_in;
  std::optional<std::int64_t> thin;
  std::optional<std::int64_t> chains;
  std::optional<std::int64_t> reanneal;
  bool wavelet_start = false;
  bool early_stop = false;
  std::uint64_t seed = 0;

  double level = 0.9;
  std::vector<std::string> reference;
  bool no_calibration = false;
  bool keep_draws = false;
  std::string regions;

  std::optional<std::int64_t> tile;
  std::optional<std::int64_t> threads;
  std::string device = "auto";
  std::string precision = "auto";

  std::string checkpoint;
  std::string checkpoint_every = "10m";
  std::string time_limit;
  bool restart = false;
  bool dry_run = false;

  std::optional<double> mc_error;
  bool cautious = false;
};

}  // namespace tessera
