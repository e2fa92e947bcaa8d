// What the examples share: a true image in memory, and a check that a restoration came closer to
// it.
#pragma once

#include <cmath>
#include <iostream>
#include <random>
#include <tessera/restore.hpp>

namespace example {

constexpr std::int64_t side = 64;

/// Bright squares on a dark ground.
inline tessera::Image scene() {
  tessera::Image image{.rows = side, .cols = side};
  for (std::int64_t i = 0; i < side * side; ++i) {
    image.values.push_back((i / side / 8 % 2 == 1 && i % side / 8 % 3 == 1) ? 100 : 20);
  }
  return image;
}

inline double error_of(const tessera::Image& image) {
  const tessera::Image truth = scene();
  double squares = 0;
  for (std::size_t i = 0; i < truth.values.size(); ++i)
    squares += std::pow(image.values[i] - truth.values[i], 2);
  return std::sqrt(squares / (side * side));
}

/// Returns 0 if the restoration has less than half the error of `observed`.
inline int restore_and_judge(const tessera::Image& observed, const tessera::Options& options,
                             const tessera::Extensions& extensions) {
  int provided = 0;
  MPI_Init_thread(nullptr, nullptr, MPI_THREAD_SERIALIZED, &provided);
  const tessera::Restoration result = restore(MPI_COMM_WORLD, observed, options, {}, extensions);
  MPI_Finalize();
  if (result.mean.values.empty()) return 0;  // Only the first rank gets the images.
  std::cout << "error before: " << error_of(observed) << ", after: " << error_of(result.mean)
            << '\n';
  return error_of(result.mean) < error_of(observed) / 2 ? 0 : 1;
}

}  // namespace example
