#include "networks/winograd_blocks.hpp"

#include "base/simd.hpp"

namespace tessera::winograd {
namespace {

using Floats [[gnu::vector_size(4 * lanes)]] = float;
using Integers [[gnu::vector_size(4 * lanes)]] = std::int32_t;
template <int length>
using Line = std::array<Floats, length>;

constexpr float aa = a * a;
constexpr float bb = b * b;

TESSERA_KERNEL Floats load(const float* from) {
  Floats values;
  std::memcpy(&values, from, sizeof values);
  return values;
}

TESSERA_KERNEL void store(float* to, const Floats& values) {
  std::memcpy(to, &values, sizeof values);
}

/// x / (1 + exp(-x)). The exponential is a whole power of two, times a series in what is left.
TESSERA_KERNEL Floats silu(const Floats& x) {
  constexpr float rounder = 3 << 22;  // A sum with it holds a whole number in its last bits.
  const Floats exponent = x < -80 ? 80 : x > 80 ? -80 : -x;
  const Floats rounded = exponent * 1.44269504F + rounder;
  const Floats r = exponent - (rounded - rounder) * 0.69314718F;
  const Floats series =
      1 + r * (1 + r * (0.4999915F + r * (0.1666652F + r * (0.0418751F + r * 0.0083690F))));
  return x / (1 + __builtin_bit_cast(Floats, __builtin_bit_cast(Integers, series) +
                                                 (__builtin_bit_cast(Integers, rounded) << 23)));
}

TESSERA_KERNEL Line<6> from_inputs(const Line<6>& in) {
  const Floats even_a = in[4] - bb * in[2];
  const Floats even_b = in[4] - aa * in[2];
  const Floats odd_a = in[3] - bb * in[1];
  const Floats odd_b = in[3] - aa * in[1];
  return {in[4] - (aa + bb) * in[2] + aa * bb * in[0],
          even_a + a * odd_a,
          even_a - a * odd_a,
          even_b + b * odd_b,
          even_b - b * odd_b,
          in[5] - (aa + bb) * in[3] + aa * bb * in[1]};
}

TESSERA_KERNEL Line<4> to_outputs(const Line<6>& in) {
  const Floats even_a = in[1] + in[2];
  const Floats even_b = in[3] + in[4];
  const Floats odd_a = a * (in[1] - in[2]);
  const Floats odd_b = b * (in[3] - in[4]);
  return {even_a + even_b + in[0], odd_a + odd_b, aa * even_a + bb * even_b,
          aa * odd_a + bb * odd_b + in[5]};
}

TESSERA_KERNEL Line<6> from_gradients(const Line<4>& in) {
  const Floats even_a = in[0] + aa * in[2];
  const Floats even_b = in[0] + bb * in[2];
  const Floats odd_a = in[1] + aa * in[3];
  const Floats odd_b = in[1] + bb * in[3];
  return {in[0], even_a + a * odd_a, even_a - a * odd_a, even_b + b * odd_b, even_b - b * odd_b,
          in[3]};
}

/// Applies `transform` to the columns of a square, and then to the rows.
template <int from, int to, Line<to> (*transform)(const Line<from>&)>
TESSERA_KERNEL void both_ways(const auto& source, const auto& finish) {
  std::array<Line<from>, to> halfway;
#pragma GCC unroll 6
  for (int col = 0; col < from; ++col) {
    Line<from> column;
    for (int row = 0; row < from; ++row) column[row] = load(source(row, col));
    const Line<to> result = transform(column);
    for (int row = 0; row < to; ++row) halfway[row][col] = result[row];
  }
#pragma GCC unroll 6
  for (int row = 0; row < to; ++row) {
    const Line<to> result = transform(halfway[row]);
#pragma GCC unroll 6
    for (int col = 0; col < to; ++col) finish(row, col, result[col]);
  }
}

template <int side, Line<points_a_side> (*transform)(const Line<side>&)>
TESSERA_KERNEL void to_points(const Square<side>& pixels, float* block, std::int64_t channels) {
  for (std::int64_t first = 0; first < channels; first += lanes) {
    both_ways<side, points_a_side, transform>(
        [&](int row, int col) TESSERA_INLINED { return pixels[row][col] + first; },
        [&](int row, int col, const Floats& values) TESSERA_INLINED {
          store(block + (row * points_a_side + col) * channels + first, values);
        });
  }
}

}  // namespace

TESSERA_WIDEST_SIMD void inputs_to_points(const Square<points_a_side>& pixels, float* block,
                                          std::int64_t channels) {
  to_points<points_a_side, from_inputs>(pixels, block, channels);
}

TESSERA_WIDEST_SIMD void gradients_to_points(const Square<outputs_a_side>& pixels, float* block,
                                             std::int64_t channels) {
  to_points<outputs_a_side, from_gradients>(pixels, block, channels);
}

TESSERA_WIDEST_SIMD void points_to_outputs(const float* block, const float* bias, Activation then,
                                           bool adds, const Square<outputs_a_side>& pixels,
                                           std::int64_t channels) {
  for (std::int64_t first = 0; first < channels; first += lanes) {
    const Floats offset = load(bias + first);
    both_ways<points_a_side, outputs_a_side, to_outputs>(
        [&](int row, int col)
            TESSERA_INLINED { return block + (row * points_a_side + col) * channels + first; },
        [&](int row, int col, const Floats& values) TESSERA_INLINED {
          Floats y = values + offset;
          if (then == Activation::relu) y = y < 0 ? 0 : y;
          if (then == Activation::silu) y = silu(y);
          float* const place = pixels[row][col] + first;
          store(place, adds ? y + load(place) : y);
        });
  }
}

}  // namespace tessera::winograd
