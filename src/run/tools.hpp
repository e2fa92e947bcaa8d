#pragma once

#include "base/files.hpp"
#include "base/json.hpp"
#include "base/reporter.hpp"
#include "parallel/machine.hpp"
#include "run/job.hpp"

// What the other subcommands do.
namespace tessera {

/// Collective. One call of a prior on the values as they are.
void denoise(const Machine& machine, const Options& options, const Reporter& reporter);

struct Simulation {
  /// The clean image, if any, and the optics, noise and seed. The output is the degraded image.
  Options options;
  std::string truth;
  std::string scene = "cascade";
  std::string size = "512x512";
  double scale = 1;
  double offset = 0;
  double lost = 0;
  bool integer = false;
};
/// Collective. Works tile by tile, so any size fits.
void simulate(const Machine& machine, const Simulation& simulation, const Reporter& reporter);

/// For one rank. PSNR and SSIM of a result or a plain image, and the coverage and score of any
/// intervals. Without a `peak`, it is the truth's range, or 255 for an 8-bit truth.
Json evaluate(const fs::path& result, const fs::path& truth, std::optional<double> peak);

/// Collective. Restores the input with and without the sources, and writes and tells what came
/// back.
Outcome inject(MPI_Comm comm, const Options& options, Injection injection,
               const Observer& observer);

/// For one rank. One HTML page that needs no other file.
void write_report(const fs::path& result, const fs::path& page);

}  // namespace tessera
