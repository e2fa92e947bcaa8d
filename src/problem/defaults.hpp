#pragma once

#include "base/reporter.hpp"
#include "factors/posterior.hpp"
#include "problem/survey.hpp"
#include "sampler/plan.hpp"
#include "tessera/options.hpp"

namespace tessera {

/// Whether a few pixels stand far above all the rest, as stars do, and what that rest is like.
enum class BrightSources : std::uint8_t { none, on_empty_ground, on_busy_ground };

/// The method and its numbers of draws and chains, which need no data. Refuses a method that does
/// not go with this prior.
Plan outline_plan(const Options& options, PriorKind prior);

/// Fills in the schedule, from the options where they give it, and writes it back to them.
void complete_plan(Plan& plan, Options& options, const Posterior& posterior, const Survey& survey,
                   BrightSources sources, const Reporter& reporter);

}  // namespace tessera
