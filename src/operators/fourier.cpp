#include "operators/fourier.hpp"

#include "operators/batched_fft.hpp"

namespace tessera {
namespace {

Index fast_length(Index at_least) {
  const Index step = at_least > 64 ? 8 : 4;
  Index length = round_up(at_least, step);
  while (!BatchedFft::suits(length)) length += step;
  return length;
}

}  // namespace

Tensor laplacian_spectrum(Size size, at::Device device) {
  const Tensor pixel = unit_pixel(at::empty({size.rows, size.cols}, device));
  const auto along = [&](Index axis) { return to_spectrum(pixel - pixel.roll(1, axis)).abs(); };
  return along(0).square_().add_(along(1).square_());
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
