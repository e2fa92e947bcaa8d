#pragma once

#include <array>
#include <string>
#include <vector>

#include "base/files.hpp"

// The names of the files that an output stands for.
namespace tessera {

/// In the order of a FITS file's extensions. The first that a result has is its main image.
inline constexpr std::array exported{"image", "mean", "std", "lower", "upper", "residual", "flags"};

/// The HDF5 file behind an output: the output itself, or OUTPUT.h5, from which it is exported.
fs::path hdf5_behind(const fs::path& output);
/// The files of the images but the main one, for formats that hold one image each.
std::vector<fs::path> images_beside(const fs::path& output);
/// Every file that writing this output may replace.
std::vector<fs::path> files_of(const fs::path& output);
/// A file that goes with an output: out.fits has out.preview.png.
fs::path companion(const fs::path& output, const std::string& ending);
/// All that a restoration may write.
std::vector<fs::path> companions_of(const fs::path& output);

}  // namespace tessera
