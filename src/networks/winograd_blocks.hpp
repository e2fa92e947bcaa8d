#pragma once

#include <array>
#include <cstdint>

#include "networks/activation.hpp"

/// The transforms of Winograd's F(4, 3), on one block of pixels with all its channels.
namespace tessera::winograd {

constexpr int outputs_a_side = 4;
constexpr int points_a_side = 6;
constexpr int points = points_a_side * points_a_side;
/// Channels come in multiples of this.
constexpr int lanes = 8;

// Polynomials are evaluated at 0, a, -a, b, -b and infinity. These round far less than 1 and 2.
constexpr float a = 0.625F;
constexpr float b = 1.5F;

/// Where the channels of each pixel of a square are.
template <int side>
using Square = std::array<std::array<float*, side>, side>;

// A block is points x channels.
void inputs_to_points(const Square<points_a_side>& pixels, float* block, std::int64_t channels);
/// Stores then(pixels + bias), or adds it to what is there.
void points_to_outputs(const float* block, const float* bias, Activation then, bool adds,
                       const Square<outputs_a_side>& pixels, std::int64_t channels);
/// The adjoint of the transform to outputs.
void gradients_to_points(const Square<outputs_a_side>& pixels, float* block, std::int64_t channels);

}  // namespace tessera::winograd
