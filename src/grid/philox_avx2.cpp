#include <immintrin.h>

#include "grid/philox_vectors.hpp"

namespace tessera::philox {
namespace {

struct Avx2 {
  using Words [[gnu::vector_size(32)]] = std::uint64_t;
  using Columns [[gnu::vector_size(32)]] = std::uint32_t;
  static constexpr Words even_columns{0, 2, 4, 6};

  Words operator()(Words a, std::uint32_t b) const {
    return Words(_mm256_mul_epu32(__m256i(a), _mm256_set1_epi64x(b)));
  }
};

}  // namespace

void fill_with_avx2(const Job& job, bool normal) { VectorFill<Avx2>::run(job, normal); }

}  // namespace tessera::philox
