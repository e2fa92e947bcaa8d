#pragma once

#include <array>
#include <cstdint>

#include "networks/activation.hpp"

/// The arithmetic of Winograd's F(4, 3) along one axis, on long runs of values.
namespace tessera::winograd {

constexpr int outputs_a_side = 4;
constexpr int points_a_side = 6;
constexpr int points = points_a_side * points_a_side;

// Polynomials are evaluated at 0, a, -a, b, -b and infinity. These round far less than 1 and 2.
constexpr float a = 0.625F;
constexpr float b = 1.5F;

/// Where each of the `side` values of a line is, for the first of many lines.
template <int side>
struct Lines {
  std::array<float*, side> starts;
  std::int64_t run_step = 0;
};

/// Lines come in runs, within which they are neighbours in memory.
struct Runs {
  std::int64_t length;
  std::int64_t count = 1;
};

void to_points(const Lines<points_a_side>& inputs, const Lines<points_a_side>& to, Runs runs);
/// May overwrite what it reads, place for place.
void to_outputs(const Lines<points_a_side>& from, const Lines<outputs_a_side>& outputs, Runs runs);
/// The adjoint of to_outputs.
void to_points(const Lines<outputs_a_side>& gradients, const Lines<points_a_side>& to, Runs runs);

void activate(float* values, std::int64_t length, Activation activation);
/// `sum` may be one of the terms.
void add(const float* first, const float* second, float* sum, std::int64_t length);

}  // namespace tessera::winograd
