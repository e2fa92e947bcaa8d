#pragma once

#include <cmath>
#include <cstdint>

#include "base/simd.hpp"

// The arithmetic of counter-based noise, free of branches and library calls so that the same lines
// compile to SIMD on a CPU and to a CUDA kernel.

namespace tessera::philox {

/// Four words of 32 bits. Where they are held in 64, the upper halves are ignored.
template <class Word = std::uint64_t>
struct Block {
  Word a, b, c, d;
};

struct Product {
  TESSERA_KERNEL std::uint64_t operator()(std::uint32_t a, std::uint32_t b) const {
    return std::uint64_t{a} * b;
  }
};

/// Philox4x32-10 (Salmon et al., 2011).
template <class Word, class Multiply = Product>
TESSERA_KERNEL Block<Word> encrypt(Block<Word> x, std::uint64_t key) {
  constexpr std::uint64_t word = 0xFFFFFFFF;
  auto low_key = static_cast<std::uint32_t>(key);
  auto high_key = static_cast<std::uint32_t>(key >> 32);
#ifndef __CUDACC__
#pragma GCC unroll 10
#endif
  for (int round = 0; round < 10; ++round) {
    const Word p = Multiply()(x.a, 0xD2511F53);
    const Word q = Multiply()(x.c, 0xCD9E8D57);
    x = {(q >> 32) ^ x.b ^ low_key, q, (p >> 32) ^ x.d ^ high_key, p};
    low_key += 0x9E3779B9;
    high_key += 0xBB67AE85;
  }
  return {x.a & word, x.b & word, x.c & word, x.d & word};
}

/// Strictly between 0 and 1.
TESSERA_KERNEL float to_unit(std::uint32_t bits) {
  return (static_cast<float>(static_cast<std::int32_t>(bits >> 9)) + 0.5F) * 0x1p-23F;
}

struct Pair {
  float first, second;
};

/// Box and Muller's transform. The angle is drawn as its quarter, where short series are exact to
/// rounding, and doubled twice.
TESSERA_KERNEL Pair to_normal(std::uint32_t radius_bits, std::uint32_t angle_bits) {
  const float radius = std::sqrt(-2 * logarithm(to_unit(radius_bits)));
  const float a = (to_unit(angle_bits) - 0.5F) * 1.57079633F;
  const float t = a * a;
  const float sine = a * (1 - t * (1.F / 6 - t * (1.F / 120 - t * (1.F / 5040))));
  const float cosine = 1 - t * (0.5F - t * (1.F / 24 - t * (1.F / 720 - t * (1.F / 40320))));
  const float sine2 = 2 * sine * cosine;
  const float cosine2 = 1 - 2 * sine * sine;
  return {radius * (1 - 2 * sine2 * sine2), radius * 2 * sine2 * cosine2};
}

/// A box of noise. One counter gives a column of four pixels: a quad.
struct Job {
  float* values;  // channels x (4 * quads) x cols
  std::uint64_t key;
  std::int32_t first_quad, first_col;
  std::int32_t channels, quads, cols;
};

/// A job's columns are a multiple of this.
inline constexpr std::int32_t columns_together = 16;

template <class Word, class Multiply = Product>
TESSERA_KERNEL Block<Word> bits_of(const Job& job, std::int32_t channel, std::int32_t quad,
                                   Word col) {
  const Block<Word> counter{col + static_cast<std::uint32_t>(job.first_col),
                            Word{} + static_cast<std::uint32_t>(job.first_quad + quad),
                            Word{} + static_cast<std::uint32_t>(channel), Word{}};
  return encrypt<Word, Multiply>(counter, job.key);
}

template <bool Normal>
TESSERA_KERNEL void store_quad(const Job& job, std::int32_t channel, std::int32_t quad,
                               std::int64_t col, Block<> bits) {
  const Pair upper = Normal ? to_normal(bits.a, bits.b) : Pair{to_unit(bits.a), to_unit(bits.b)};
  const Pair lower = Normal ? to_normal(bits.c, bits.d) : Pair{to_unit(bits.c), to_unit(bits.d)};
  const std::int64_t pitch = job.cols;
  float* top = job.values + (std::int64_t{channel} * job.quads + quad) * 4 * pitch + col;
  top[0] = upper.first;
  top[pitch] = upper.second;
  top[2 * pitch] = lower.first;
  top[3 * pitch] = lower.second;
}

template <bool Normal>
TESSERA_KERNEL void fill_quad(const Job& job, std::int32_t channel, std::int32_t quad,
                              std::int32_t col) {
  store_quad<Normal>(job, channel, quad, col, bits_of<std::uint64_t>(job, channel, quad, col));
}

void fill_portably(const Job& job, bool normal);
/// Only in builds for x86-64. These two give the same bits.
void fill_with_avx2(const Job& job, bool normal);
void fill_with_avx512(const Job& job, bool normal);
/// Runs on the default stream, which is LibTorch's. Null in builds without nvcc.
[[gnu::weak]] void fill_on_gpu(const Job& job, bool normal);

}  // namespace tessera::philox
