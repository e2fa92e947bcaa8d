#pragma once

#include <cmath>
#include <cstdint>
#include <cstring>

// The arithmetic of counter-based noise, free of branches and library calls so that the same lines
// compile to SIMD on a CPU and to a CUDA kernel.

#ifdef __CUDACC__
#define TESSERA_KERNEL __host__ __device__ inline
#else
#define TESSERA_KERNEL [[gnu::always_inline]] inline
#endif

namespace tessera::philox {

/// Four words of 32 bits. In 64, compilers use their widest vectors, which is three times as fast.
struct Block {
  std::uint64_t a, b, c, d;
};

/// Philox4x32-10 (Salmon et al., 2011). The upper halves of the counter's words are ignored.
TESSERA_KERNEL Block encrypt(Block x, std::uint64_t key) {
  constexpr std::uint64_t word = 0xFFFFFFFF;
  auto low_key = static_cast<std::uint32_t>(key);
  auto high_key = static_cast<std::uint32_t>(key >> 32);
#ifndef __CUDACC__
#pragma GCC unroll 10
#endif
  for (int round = 0; round < 10; ++round) {
    const std::uint64_t p = 0xD2511F53 * (x.a & word);
    const std::uint64_t q = 0xCD9E8D57 * (x.c & word);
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

/// log(u) for normal, positive u: the exponent, and a series in (m - 1) / (m + 1) for the rest.
TESSERA_KERNEL float logarithm(float u) {
  constexpr std::int32_t root_of_half = 0x3F3504F3;
  std::int32_t bits = 0;
  std::memcpy(&bits, &u, sizeof bits);
  const std::int32_t exponent = (bits - root_of_half) >> 23;
  bits -= exponent * (1 << 23);
  std::memcpy(&u, &bits, sizeof bits);
  const float s = (u - 1) / (u + 1);
  const float t = s * s;
  return static_cast<float>(exponent) * 0.69314718F +
         s * (2 + t * (2.F / 3 + t * (2.F / 5 + t * (2.F / 7))));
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

template <bool Normal>
TESSERA_KERNEL void fill_quad(const Job& job, std::int32_t channel, std::int32_t quad,
                              std::int64_t col) {
  const Block bits = encrypt(
      {static_cast<std::uint64_t>(job.first_col + col),
       static_cast<std::uint32_t>(job.first_quad + quad), static_cast<std::uint32_t>(channel), 0},
      job.key);
  const Pair upper = Normal ? to_normal(bits.a, bits.b) : Pair{to_unit(bits.a), to_unit(bits.b)};
  const Pair lower = Normal ? to_normal(bits.c, bits.d) : Pair{to_unit(bits.c), to_unit(bits.d)};
  const std::int64_t pitch = job.cols;
  float* top = job.values + (std::int64_t{channel} * job.quads + quad) * 4 * pitch + col;
  top[0] = upper.first;
  top[pitch] = upper.second;
  top[2 * pitch] = lower.first;
  top[3 * pitch] = lower.second;
}

/// Runs on the default stream, which is LibTorch's. Only in builds with CUDA.
void fill_on_gpu(const Job& job, bool normal);

}  // namespace tessera::philox
