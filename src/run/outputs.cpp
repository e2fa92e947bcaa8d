#include "run/outputs.hpp"

#include "io/writers.hpp"

namespace tessera {

fs::path hdf5_behind(const fs::path& output) {
  return format_of(output) == Format::hdf5 ? output : with_suffix(output, ".h5");
}

fs::path companion(const fs::path& output, const std::string& ending) {
  return fs::path(output).replace_extension(ending);
}

std::vector<fs::path> companions_of(const fs::path& output) {
  return {companion(output, "preview.png"), companion(output, "regions.csv"),
          companion(output, "trace.nc")};
}

std::vector<fs::path> images_beside(const fs::path& output) {
  std::vector<fs::path> files;
  if (const Format format = format_of(output); format == Format::tiff || format == Format::npy) {
    for (const char* name : std::span(exported).subspan(2)) files.push_back(beside(output, name));
  }
  return files;
}

std::vector<fs::path> files_of(const fs::path& output) {
  std::vector<fs::path> files{output, hdf5_behind(output)};
  std::ranges::copy(images_beside(output), std::back_inserter(files));
  return files;
}

}  // namespace tessera
