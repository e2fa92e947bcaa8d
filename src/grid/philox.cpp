#include "grid/philox.hpp"

namespace tessera::philox {
namespace {

template <bool Normal>
void fill_rows(const Job job) {
  for (std::int32_t channel = 0; channel < job.channels; ++channel) {
    for (std::int32_t quad = 0; quad < job.quads; ++quad) {
#pragma omp simd
      for (std::int32_t col = 0; col < job.cols; ++col) fill_quad<Normal>(job, channel, quad, col);
    }
  }
}

}  // namespace

void fill_portably(const Job& job, bool normal) {
  normal ? fill_rows<true>(job) : fill_rows<false>(job);
}

}  // namespace tessera::philox
