#pragma once

#include "problem/injection.hpp"
#include "problem/memory.hpp"
#include "problem/noise_model.hpp"
#include "problem/observation.hpp"
#include "problem/optics.hpp"
#include "problem/prior_choice.hpp"

namespace tessera {

/// The user's options and files, checked and turned into a posterior and a plan to sample it.
/// Members are made in order, so that cheap checks come before the image is read.
struct Problem {
  /// Collective. `is_cautious_if_bright` is for jobs that began before bright sources had gains.
  Problem(const Machine& machine, const Source& input, Options given, const Extensions& extensions,
          const Injection* injection, bool is_cautious_if_bright, const Reporter& reporter);

  /// A restored image in the input's units. What is at or below the bound becomes exactly that, or
  /// rounding could lift every interval on an empty sky clear of zero.
  Tensor to_input(const Tensor& standard) const;

  Options options;  ///< As used.
  bool chooses_precision;
  PriorChoice prior_choice;
  Plan plan;
  Optics optics;
  Geometry geometry;
  /// With the user's own network, or no denoiser until the built-in one is chosen.
  Model model;
  MemoryPlan memory;
  Posterior posterior;
  std::optional<Regions> regions;
  Survey survey;
  NoiseModel noise;
  /// The prior's lower bound in the input's units, if it has one.
  Tensor least;
  /// Whether the posterior's map of rho was made from its noise.
  bool rho_follows_noise = false;
  bool has_bright_sources = false;
  /// The result's: where its pixels lie, and what else the input's header said.
  Json metadata;
  /// A checkpoint serves only a problem with the same identity.
  Json identity;
};

}  // namespace tessera
