#include <unistd.h>

#include <highfive/highfive.hpp>

#include "base/error.hpp"
#include "grid/tiling.hpp"
#include "io/hdf5.hpp"
#include "support.hpp"

namespace tessera {
namespace {

TEST(SharedFile, HoldsLargeTilesInWhateverOrderTheyCome) {
  const Comm alone(MPI_COMM_SELF);
  const Tiling tiling({1790, 2903}, {}, 1000, 8);
  const Box& frame = tiling.frame();
  const Tensor image = random_image(3, frame, 0);
  const fs::path path = fs::temp_directory_path() / fmt::format("shared-{}.h5", getpid());
  for (const Index step : {1, 5}) {
    const std::vector<Index> shape = image.sizes().vec();
    SharedFile file(alone, path, {{"all", shape}, {"last", {1, frame.rows(), frame.cols()}}});
    for (Index i = 0; i < tiling.count(); ++i) {
      const Box core = tiling.core(i * step % tiling.count());
      file.write("all", {0, core.top, core.left}, crop(image, frame, core));
      file.write("last", {0, core.top, core.left}, crop(image[2], frame, core));
    }
    file.finish([](HighFive::File&) {});

    const HighFive::File found = open_for_reading(path);
    EXPECT_EQ(largest_difference(read_block(found.getDataSet("all"), {0, 0, 0}, shape), image), 0);
    const Tensor last = read_block(found.getDataSet("last"), {0, 0, 0}, {1, shape[1], shape[2]});
    EXPECT_EQ(largest_difference(last, image[2]), 0);
    fs::remove(path);
  }
}

}  // namespace
}  // namespace tessera
