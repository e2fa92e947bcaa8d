#include <immintrin.h>

#include <vector>

#include "grid/philox.hpp"

// Compilers do not find the one instruction that Philox needs, and take twice as long.

namespace tessera::philox {
namespace {

using Words [[gnu::vector_size(32)]] = std::uint64_t;
using Columns [[gnu::vector_size(32)]] = std::uint32_t;

struct LowProduct {
  Words operator()(Words a, std::uint32_t b) const {
    return Words(_mm256_mul_epu32(__m256i(a), _mm256_set1_epi64x(b)));
  }
};

Columns interleave(Words even, Words odd) { return Columns(even | odd << 32); }

TESSERA_KERNEL Block<Columns> bits_from(const Job& job, std::int32_t channel, std::int32_t quad,
                                        std::uint32_t col) {
  const auto even = bits_of<Words, LowProduct>(job, channel, quad, Words{0, 2, 4, 6} + col);
  const auto odd = bits_of<Words, LowProduct>(job, channel, quad, Words{1, 3, 5, 7} + col);
  return {interleave(even.a, odd.a), interleave(even.b, odd.b), interleave(even.c, odd.c),
          interleave(even.d, odd.d)};
}

/// A whole row of bits comes first: short loops let the processor overlap their turns.
template <bool Normal>
void fill(const Job job) {
  std::vector<Block<Columns>> row(job.cols / columns_together);
  for (std::int32_t channel = 0; channel < job.channels; ++channel) {
    for (std::int32_t quad = 0; quad < job.quads; ++quad) {
      for (std::size_t group = 0; group < row.size(); ++group)
        row[group] = bits_from(job, channel, quad, group * columns_together);
      for (std::size_t group = 0; group < row.size(); ++group) {
        const Block<Columns>& bits = row[group];
#pragma omp simd
        for (std::int64_t i = 0; i < columns_together; ++i)
          store_quad<Normal>(job, channel, quad, group * columns_together + i,
                             {bits.a[i], bits.b[i], bits.c[i], bits.d[i]});
      }
    }
  }
}

}  // namespace

void fill_with_avx2(const Job& job, bool normal) { normal ? fill<true>(job) : fill<false>(job); }

}  // namespace tessera::philox
