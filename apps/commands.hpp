#pragma once

#include <CLI/App.hpp>
#include <functional>
#include <string>

#include "base/reporter.hpp"

namespace tessera::cli {

enum Status : std::uint8_t { done = 0, failed = 1, bad_input = 2, checkpointed = 75 };

/// What a subcommand does once its options are parsed and MPI has started. Collective.
using Action = std::function<Status(const Observer&)>;

/// For work that one rank does, however many were launched.
Action on_first_rank(std::function<void(const Reporter&)> work);

// Each declares a subcommand's options.
Action restore_command(CLI::App& app);
Action denoise_command(CLI::App& app);
Action simulate_command(CLI::App& app);
Action evaluate_command(CLI::App& app);
Action inject_command(CLI::App& app);
Action train_command(CLI::App& app);
Action status_command(CLI::App& app);
Action report_command(CLI::App& app);
Action export_command(CLI::App& app);

/// Prints messages and progress on standard error, and stops at SIGUSR1.
Observer console();

}  // namespace tessera::cli
