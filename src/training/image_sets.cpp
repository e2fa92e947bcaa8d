#include "training/image_sets.hpp"

#include "base/error.hpp"
#include "io/raster.hpp"

namespace tessera {

ImageSets::ImageSets(const std::vector<std::string>& paths,
                     const std::vector<std::string>& validation_paths, Index smallest_side)
    : validation(read_clean_images(validation_paths, smallest_side)) {
  const auto images = read_clean_images(paths, smallest_side);
  require(!images.empty(), "{}: no image there that is not constant", fmt::join(paths, ", "));
  if (validation.empty() && images.size() == 1) {
    const Index kept = std::max(smallest_side, images[0].size(2) / 4);
    require(images[0].size(2) >= kept + smallest_side,
            "one image is too small to train and validate on; give more");
    training = {images[0].slice(2, kept)};
    validation = {images[0].slice(2, 0, kept)};
    return;
  }
  const bool keep_back = validation.empty();
  for (std::size_t i = 0; i < images.size(); ++i)
    (keep_back && i % 8 == 0 ? validation : training).push_back(images[i]);
}

}  // namespace tessera
