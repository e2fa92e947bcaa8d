#pragma once

#include <mpi.h>

#include <cstdint>
#include <vector>

#include "tessera/error.hpp"
#include "tessera/extensions.hpp"
#include "tessera/observer.hpp"
#include "tessera/options.hpp"

// Both functions are collective over `comm`, and throw the same Error on every rank. Start MPI with
// MPI_THREAD_SERIALIZED or more; with less, each rank uses one thread.
namespace tessera {

enum class Outcome : std::uint8_t {
  finished,
  /// By the time limit or the observer. The same call resumes from the checkpoint.
  stopped,
};

/// Restores the file `options.input` into `options.output`, as `tessera restore` does.
Outcome restore(MPI_Comm comm, const Options& options, const Observer& observer = {},
                const Extensions& extensions = {});

/// Channels x rows x columns, contiguous. NaN marks a lost pixel.
struct Image {
  std::int64_t channels = 1;
  std::int64_t rows = 0;
  std::int64_t cols = 0;
  std::vector<float> values;
};

/// The images are on the first rank only, and empty if the run stopped.
struct Restoration {
  Outcome outcome = Outcome::stopped;
  Image mean, deviation, lower, upper, residual;
};

/// Restores the first rank's `image`. No file is written unless the options name an output or a
/// checkpoint.
Restoration restore(MPI_Comm comm, const Image& image, const Options& options,
                    const Observer& observer = {}, const Extensions& extensions = {});

}  // namespace tessera
