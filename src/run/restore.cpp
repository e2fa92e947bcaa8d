#include "tessera/restore.hpp"

#include "base/error.hpp"
#include "run/job.hpp"

namespace tessera {

Outcome restore(MPI_Comm comm, const Options& options, const Observer& observer,
                const Extensions& extensions) {
  require(!options.input.empty() && !options.output.empty(), "give an input and an output");
  return run_job(comm, {options, observer, extensions}).outcome;
}

Restoration restore(MPI_Comm comm, const Image& image, const Options& options,
                    const Observer& observer, const Extensions& extensions) {
  Tensor pixels;
  Comm(comm).on_root([&] {
    require(image.channels > 0 && image.rows > 0 && image.cols > 0 &&
                std::ssize(image.values) == image.channels * image.rows * image.cols,
            "the image has {} values for {} x {} x {}", image.values.size(), image.channels,
            image.rows, image.cols);
    pixels = at::tensor(image.values).view({image.channels, image.rows, image.cols});
  });
  const JobResult result = run_job(comm, {options, observer, extensions, pixels});
  const auto take = [&](const char* name) {
    if (!result.images.contains(name)) return Image();
    const Tensor& found = result.images.at(name);
    const auto values = elements<float>(found);
    return Image{found.size(0), found.size(1), found.size(2), {values.begin(), values.end()}};
  };
  return {result.outcome, take("mean"),  take("std"),
          take("lower"),  take("upper"), take("residual")};
}

}  // namespace tessera
