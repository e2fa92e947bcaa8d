#pragma once

#include "base/files.hpp"
#include "base/reporter.hpp"

namespace tessera {

/// For one rank. `output` may also be a .toml file, which gets the settings.
void export_result(const fs::path& result, const fs::path& output, const Reporter& reporter);

}  // namespace tessera
