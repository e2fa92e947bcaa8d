#pragma once

#include <vector>

#include "grid/philox.hpp"

namespace tessera::philox {

/// Compilers do not find the one instruction that Philox needs, and take twice as long. `Vectors`
/// supplies it, with the types Words and Columns: one register as numbers of 64 and 32 bits.
template <class Vectors>
class VectorFill {
 public:
  static void run(const Job& job, bool normal) { normal ? fill<true>(job) : fill<false>(job); }

 private:
  using Words = Vectors::Words;
  using Columns = Vectors::Columns;
  static constexpr std::int64_t width = sizeof(Columns) / sizeof(std::uint32_t);
  static_assert(columns_together % width == 0);

  static Columns interleave(Words even, Words odd) { return Columns(even | odd << 32); }

  TESSERA_KERNEL static Block<Columns> bits_from(const Job& job, std::int32_t channel,
                                                 std::int32_t quad, std::uint32_t col) {
    const auto even = bits_of<Words, Vectors>(job, channel, quad, Vectors::even_columns + col);
    const auto odd = bits_of<Words, Vectors>(job, channel, quad, Vectors::even_columns + (col + 1));
    return {interleave(even.a, odd.a), interleave(even.b, odd.b), interleave(even.c, odd.c),
            interleave(even.d, odd.d)};
  }

  /// A whole row of bits comes first: short loops let the processor overlap their turns.
  template <bool Normal>
  static void fill(const Job job) {
    std::vector<Block<Columns>> row(job.cols / width);
    for (std::int32_t channel = 0; channel < job.channels; ++channel) {
      for (std::int32_t quad = 0; quad < job.quads; ++quad) {
        for (std::size_t group = 0; group < row.size(); ++group)
          row[group] = bits_from(job, channel, quad, group * width);
        for (std::size_t group = 0; group < row.size(); ++group) {
          const Block<Columns>& bits = row[group];
#pragma omp simd
          for (std::int64_t i = 0; i < width; ++i)
            store_quad<Normal>(job, channel, quad, group * width + i,
                               {bits.a[i], bits.b[i], bits.c[i], bits.d[i]});
        }
      }
    }
  }
};

}  // namespace tessera::philox
