#include "networks/winograd_lines.hpp"

#include <bit>
#include <cmath>

#include "base/simd.hpp"

namespace tessera::winograd {
namespace {

template <int side>
using Line = std::array<float, side>;

constexpr float aa = a * a;
constexpr float bb = b * b;

/// x / (1 + exp(-x)). The exponential is a whole power of two, times a series in what is left.
TESSERA_KERNEL float silu(float x) {
  constexpr float rounder = 3 << 22;  // A sum with it holds a whole number in its last bits.
  const float size = std::abs(x);
  const float exponent = std::copysign(size < 80 ? size : 80, -x);
  const float rounded = exponent * 1.44269504F + rounder;
  const float r = exponent - (rounded - rounder) * 0.69314718F;
  const float series =
      1 + r * (1 + r * (0.4999915F + r * (0.1666652F + r * (0.0418751F + r * 0.0083690F))));
  return x / (1 + std::bit_cast<float>(std::bit_cast<std::uint32_t>(series) +
                                       (std::bit_cast<std::uint32_t>(rounded) << 23)));
}

TESSERA_KERNEL Line<6> from_inputs(const Line<6>& in) {
  const float even_a = in[4] - bb * in[2];
  const float even_b = in[4] - aa * in[2];
  const float odd_a = in[3] - bb * in[1];
  const float odd_b = in[3] - aa * in[1];
  return {in[4] - (aa + bb) * in[2] + aa * bb * in[0],
          even_a + a * odd_a,
          even_a - a * odd_a,
          even_b + b * odd_b,
          even_b - b * odd_b,
          in[5] - (aa + bb) * in[3] + aa * bb * in[1]};
}

TESSERA_KERNEL Line<4> from_points(const Line<6>& in) {
  const float even_a = in[1] + in[2];
  const float even_b = in[3] + in[4];
  const float odd_a = in[1] - in[2];
  const float odd_b = in[3] - in[4];
  return {even_a + even_b + in[0], a * odd_a + b * odd_b, aa * even_a + bb * even_b,
          in[5] + a * aa * odd_a + b * bb * odd_b};
}

TESSERA_KERNEL Line<6> from_gradients(const Line<4>& in) {
  const float even_a = in[0] + aa * in[2];
  const float even_b = in[0] + bb * in[2];
  const float odd_a = in[1] + aa * in[3];
  const float odd_b = in[1] + bb * in[3];
  return {in[0], even_a + a * odd_a, even_a - a * odd_a, even_b + b * odd_b, even_b - b * odd_b,
          in[3]};
}

template <auto transform, int inputs, int outputs>
TESSERA_KERNEL void on_line(const Lines<inputs>& from, std::int64_t source,
                            const Lines<outputs>& to, std::int64_t target) {
  Line<inputs> line;
  for (int i = 0; i < inputs; ++i) line[i] = from.starts[i][source];
  const Line<outputs> result = transform(line);
  for (int i = 0; i < outputs; ++i) to.starts[i][target] = result[i];
}

template <auto transform>
TESSERA_KERNEL void on_lines(const auto from, const auto to, Runs runs) {
  for (std::int64_t run = 0; run < runs.count; ++run) {
#pragma omp simd
    for (std::int64_t i = 0; i < runs.length; ++i)
      on_line<transform>(from, run * from.run_step + i, to, run * to.run_step + i);
  }
}

}  // namespace

TESSERA_WIDEST_SIMD void to_points(const Lines<points_a_side>& inputs,
                                   const Lines<points_a_side>& to, Runs runs) {
  on_lines<from_inputs>(inputs, to, runs);
}

TESSERA_WIDEST_SIMD void to_outputs(const Lines<points_a_side>& from,
                                    const Lines<outputs_a_side>& outputs, Runs runs) {
  on_lines<from_points>(from, outputs, runs);
}

TESSERA_WIDEST_SIMD void to_points(const Lines<outputs_a_side>& gradients,
                                   const Lines<points_a_side>& to, Runs runs) {
  on_lines<from_gradients>(gradients, to, runs);
}

TESSERA_WIDEST_SIMD void activate(float* values, std::int64_t length, Activation activation) {
  if (activation == Activation::relu) {
    for (std::int64_t i = 0; i < length; ++i) values[i] = values[i] < 0 ? 0 : values[i];
  } else if (activation == Activation::silu) {
    for (std::int64_t i = 0; i < length; ++i) values[i] = silu(values[i]);
  }
}

TESSERA_WIDEST_SIMD void add(const float* first, const float* second, float* sum,
                             std::int64_t length) {
#pragma omp simd
  for (std::int64_t i = 0; i < length; ++i) sum[i] = first[i] + second[i];
}

}  // namespace tessera::winograd
