#include "training/image_sets.hpp"

#include "base/error.hpp"
#include "base/filters.hpp"
#include "io/raster.hpp"
#include "training/examples.hpp"

namespace tessera {
namespace {

/// Every rank holds all the images, so of a huge one only the middle is used.
constexpr Index longest_side = 4096;

Tensor to_unit_range(const Tensor& image) {
  const double low = finite_quantile(image, 0.001);
  const double range = finite_quantile(image, 0.999) - low;
  return range > 0 ? fill_holes((image.nan_to_num(not_a_number, not_a_number, not_a_number) - low) / range, 0) : Tensor();
}

std::vector<Tensor> read_images(const std::vector<std::string>& paths, Index channels, Index smallest_side) {
  std::vector<Tensor> images;
  for (const fs::path& path : list_images(paths)) {
    const auto raster = open_raster(path);
    const Size size = raster->info().size;
    require(std::min(size.rows, size.cols) >= smallest_side, "{}: it is smaller than the patch, {} pixels; lower --patch",
            path.string(), smallest_side);
    const Tensor image = raster->read(Box::of(size) & Box::at(size.rows / 2, size.cols / 2, {}).grown(longest_side / 2));
    const bool colour = image.size(0) == 3;
    require(channels == 1 || colour || image.size(0) == 1, "{}: a colour prior needs 3 channels", path.string());
    for (const Tensor& part : colour ? std::vector{image} : image.split(1)) {
      if (const Tensor scaled = to_unit_range(part); scaled.defined()) images.push_back(scaled);
    }
  }
  return images;
}

}  // namespace

ImageSets::ImageSets(const std::vector<std::string>& paths, const std::vector<std::string>& validation_paths,
                     Index channels, Index smallest_side)
    : validation(read_images(validation_paths, channels, smallest_side)) {
  const auto images = read_images(paths, channels, smallest_side);
  require(!images.empty(), "{}: no image there that is not constant", fmt::join(paths, ", "));
  if (validation.empty() && images.size() == 1) {
    const Index kept = std::max(smallest_side, images[0].size(2) / 4);
    require(images[0].size(2) >= kept + smallest_side, "one image is too small to train and validate on; give more");
    training = {images[0].slice(2, kept)};
    validation = {images[0].slice(2, 0, kept)};
    return;
  }
  const bool keep_back = validation.empty();
  for (std::size_t i = 0; i < images.size(); ++i) (keep_back && i % 8 == 0 ? validation : training).push_back(images[i]);
}

}  // namespace tessera
