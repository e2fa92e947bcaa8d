#pragma once

#include <optional>

#include "base/reporter.hpp"
#include "parallel/machine.hpp"

namespace tessera {

struct TrainingOptions {
  std::vector<std::string> images;
  std::vector<std::string> validation;
  std::string output;
  /// A model to fine-tune: "builtin" or a path. Empty starts from random weights.
  std::string from;
  Index channels = 1;
  /// Training ends after this many steps or, without them, after the duration.
  std::optional<Index> steps;
  std::string duration = "30m";
  std::optional<Index> batch;  ///< Patches for each rank.
  std::optional<Index> patch;
  std::optional<double> learning_rate;
  std::optional<double> synthetic_share;
  std::string checkpoint_every = "2m";
  std::string precision = "auto";
  std::uint64_t seed = 0;
};

/// Collective. Trains the built-in architecture and writes the model, or resumes doing so. Returns
/// false if the observer stopped it first.
bool train(const Machine& machine, const TrainingOptions& options, const Reporter& reporter);

}  // namespace tessera
