#include "operators/fourier.hpp"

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

Box fast_window(const Box& box, Index stride) {
  const Box coarse = box.coarsened(stride);
  return Box::at(coarse.top, coarse.left, {fast_length(coarse.rows()), fast_length(coarse.cols())})
      .refined(stride);
}

}  // namespace tessera
