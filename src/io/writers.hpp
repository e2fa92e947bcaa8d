#pragma once

#include <functional>

#include "io/raster.hpp"

// Writers for one rank. They stream in bands, and a file gets its name only when it is whole.
namespace tessera {

struct NamedImage {
  std::string name;
  std::shared_ptr<Raster> pixels;

  bool is_flags() const { return name == "flags"; }
};

enum class Format : std::uint8_t { hdf5, fits, tiff, npy, png };

/// From the extension; refuses one that cannot be written.
Format format_of(const fs::path& path);

/// Where a format with one image per file keeps the image `name`: out.tif has out.std.tif.
fs::path beside(const fs::path& path, const std::string& name);

/// Calls `use` with bands of whole rows, from top to bottom.
void for_each_band(Raster& raster, const std::function<void(const Box&, const Tensor&)>& use);

/// One extension for each image. `history` is kept in the first header.
void write_fits(const fs::path& path, const std::vector<NamedImage>& images, const Json& metadata,
                const std::vector<std::string>& history);
void write_tiff(const fs::path& path, const NamedImage& image, const Json& metadata);
void write_npy(const fs::path& path, Raster& image);

/// A PNG or JPEG file's bytes. `picture` has 1 or 3 channels from 0 to 1.
std::string encode_picture(const Tensor& picture, const std::string& format);

}  // namespace tessera
