#pragma once

#include <cstdint>
#include <cstring>

/// Compiles a function for each generation of vector instructions; the loader picks one.
#ifdef __x86_64__
#define TESSERA_WIDEST_SIMD [[gnu::target_clones("arch=x86-64-v4", "arch=x86-64-v3", "default")]]
#else
#define TESSERA_WIDEST_SIMD
#endif

/// Arithmetic that becomes part of its caller: a loop in vector instructions, or a CUDA kernel.
#ifdef __CUDACC__
#define TESSERA_KERNEL __host__ __device__ inline
#else
#define TESSERA_KERNEL [[gnu::always_inline]] inline
#endif
/// The same for a lambda.
#define TESSERA_INLINED __attribute__((always_inline))

namespace tessera {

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

}  // namespace tessera
