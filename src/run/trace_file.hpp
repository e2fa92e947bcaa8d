#pragma once

#include "base/files.hpp"
#include "estimates/sampling.hpp"

namespace tessera {

/// Root only. A netCDF file in ArviZ's layout.
void write_traces(const fs::path& path, const Sampling& sampling);

}  // namespace tessera
