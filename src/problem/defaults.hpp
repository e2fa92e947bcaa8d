#pragma once

#include "base/reporter.hpp"
#include "factors/posterior.hpp"
#include "problem/survey.hpp"
#include "sampler/plan.hpp"
#include "tessera/options.hpp"

namespace tessera {

/// The method and its numbers of draws and chains, which need no data. Refuses a method that does
/// not go with this prior.
Plan outline_plan(const Options& options, PriorKind prior);

/// Fills in the schedule, from the options where they give it, and writes it back to them.
void complete_plan(Plan& plan, Options& options, const Posterior& posterior, const Survey& survey,
                   bool has_bright_sources, const Reporter& reporter);

}  // namespace tessera
