#include "operators/fourier.hpp"

#include <numbers>

namespace tessera {
namespace {

Index fast_length(Index at_least) {
  const Index step = at_least > 64 ? 8 : 2;
  for (Index length = round_up(at_least, step);; length += step) {
    Index rest = length;
    for (const Index prime : {2, 3, 5, 7}) {
      while (rest % prime == 0) rest /= prime;
    }
    if (rest == 1) return length;
  }
}

}  // namespace

Tensor laplacian_spectrum(Size size, at::Device device) {
  const auto along = [&](Index count, Index period) {
    const double step = 2 * std::numbers::pi / static_cast<double>(period);
    return 2 - 2 * (step * at::arange(count, at::device(device).dtype(at::kFloat))).cos();
  };
  return along(size.rows, size.rows).unsqueeze(1) + along(size.cols / 2 + 1, size.cols);
}

Box fast_window(const Box& box, Index stride) {
  const Box coarse = box.coarsened(stride);
  return Box::at(coarse.top, coarse.left, {fast_length(coarse.rows()), fast_length(coarse.cols())})
      .refined(stride);
}

Box fast_window_within(const Box& box, const Box& bounds) {
  const Box fast = fast_window(box, 1);
  return fast.shifted(std::min<Index>(0, bounds.bottom - fast.bottom),
                      std::min<Index>(0, bounds.right - fast.right));
}

}  // namespace tessera
