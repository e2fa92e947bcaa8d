#include "io/writers.hpp"

#include <fstream>
#include <map>

#include "base/error.hpp"
#include "io/formats.hpp"

namespace tessera {

Format format_of(const fs::path& path) {
  const std::map<std::string, Format> formats{
      {".h5", Format::hdf5},   {".hdf5", Format::hdf5}, {".fits", Format::fits},
      {".fit", Format::fits},  {".fts", Format::fits},  {".tif", Format::tiff},
      {".tiff", Format::tiff}, {".npy", Format::npy},   {".png", Format::png}};
  const auto found = formats.find(lowercase_extension(path));
  require(found != formats.end(), "{}: end the output's name in .h5, .fits, .tif, .npy or .png",
          path.string());
  return found->second;
}

fs::path beside(const fs::path& path, const std::string& name) {
  fs::path stem = path.stem();
  std::string extension = path.extension();
  if (lowercase_extension(stem) == ".ome") {
    extension = stem.extension().string() + extension;
    stem = stem.stem();
  }
  return path.parent_path() / fmt::format("{}.{}{}", stem.string(), name, extension);
}

void for_each_band(Raster& raster, const std::function<void(const Box&, const Tensor&)>& use) {
  constexpr Index values_per_band = Index{4} << 20;
  const Box whole = Box::of(raster.info().size);
  const Index rows = ceil_div(values_per_band, whole.cols() * raster.info().channels);
  for (Index top = 0; top < whole.bottom; top += rows) {
    const Box band = whole & Box{top, 0, top + rows, whole.right};
    use(band, raster.read(band).contiguous());
  }
}

void write_npy(const fs::path& path, Raster& image) {
  const Size size = image.info().size;
  const std::string header = npy_header(image.info().channels, size);
  std::ofstream file(draft_of(path), std::ios::binary);
  file << header;
  for_each_band(image, [&](const Box& band, const Tensor& values) {
    for (Index channel = 0; channel < values.size(0); ++channel) {
      file.seekp(std::ssize(header) + 4 * (channel * size.area() + band.top * size.cols));
      file.write(static_cast<const char*>(values[channel].data_ptr()), 4 * band.area());
    }
  });
  file.close();
  if (!file) fail("{}: cannot be written; is the disk full?", path.string());
  publish(path);
}

}  // namespace tessera
