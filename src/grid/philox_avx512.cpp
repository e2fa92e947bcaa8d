#include <immintrin.h>

#include "grid/philox_vectors.hpp"

namespace tessera::philox {
namespace {

struct Avx512 {
  using Words [[gnu::vector_size(64)]] = std::uint64_t;
  using Columns [[gnu::vector_size(64)]] = std::uint32_t;
  static constexpr Words even_columns{0, 2, 4, 6, 8, 10, 12, 14};

  Words operator()(Words a, std::uint32_t b) const {
    return Words(_mm512_mul_epu32(__m512i(a), _mm512_set1_epi64(b)));
  }
};

}  // namespace

void fill_with_avx512(const Job& job, bool normal) { VectorFill<Avx512>::run(job, normal); }

}  // namespace tessera::philox
