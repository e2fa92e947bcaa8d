#pragma once

#include <CLI/App.hpp>
#include <set>

#include "tessera/options.hpp"

namespace tessera::cli {

/// Declares the options of a restoration: all of them, or those named.
void add_options(CLI::App& app, Options& options, const std::set<std::string>& only = {});

}  // namespace tessera::cli
