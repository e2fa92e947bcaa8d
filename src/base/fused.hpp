#pragma once

#include <array>
#include <cmath>
#include <utility>

#include "base/simd.hpp"
#include "base/tensor.hpp"

namespace tessera {

// With at::sqrt and at::where, these serve a formula for both floats and tensors.
using std::sqrt;
TESSERA_KERNEL float where(bool condition, float a, float b) { return condition ? a : b; }
inline Tensor logarithm(const Tensor& positive) { return positive.log(); }

namespace fusion {

inline bool takes_one_pass(const Tensor& image) {
  return image.is_cpu() && image.scalar_type() == at::kFloat;
}

/// An input whose rows can be read in sequence, even if it is one value for each channel.
inline Tensor with_rows(const Tensor& input, at::IntArrayRef shape) {
  if (input.sizes() == shape && input.stride(2) == 1) return input;
  const Tensor distinct = input.stride(1) == 0 ? input.slice(1, 0, 1) : input;
  const Tensor wide = distinct.expand({-1, -1, shape[2]});
  return (wide.stride(2) == 1 ? wide : wide.contiguous()).expand(shape);
}

/// One channel of an image.
struct Plane {
  Plane(const Tensor& image, Index channel)
      : first(image.data_ptr<float>() + channel * image.stride(0)), row_step(image.stride(1)) {}

  float* first;
  Index row_step;
};

template <class Formula, std::size_t... Input>
TESSERA_KERNEL void at_pixel(const Formula& formula, const auto& in, float* out, Index out_step,
                             Index col, std::index_sequence<Input...> /*inputs*/) {
  const auto values = formula(in[Input].first[col]...);
#pragma GCC unroll 4
  for (std::size_t i = 0; i < values.size(); ++i) out[i * out_step + col] = values[i];
}

template <class Formula, std::size_t Inputs>
#ifndef __clang__  // It clones no templates.
[[gnu::flatten]] TESSERA_WIDEST_SIMD
#endif
    void on_plane(const Formula formula, std::array<Plane, Inputs> in, Plane out, Index out_step,
                  Index rows, Index cols) {
  for (Index row = 0; row < rows; ++row, out.first += out.row_step) {
#pragma omp simd
    for (Index col = 0; col < cols; ++col)
      at_pixel(formula, in, out.first, out_step, col, std::make_index_sequence<Inputs>());
    for (Plane& plane : in) plane.first += plane.row_step;
  }
}

}  // namespace fusion

/// Applies a formula to images that broadcast to the first. It gives a std::array of values, which
/// `result` gets stacked along its channels; those may be among the images. Float32 on a CPU takes
/// one pass over memory. Anywhere else, the formula is given whole tensors.
template <class Formula, class... Others>
void fuse_into(const Tensor& result, Formula formula, const Tensor& first,
               const Others&... others) {
  if (!fusion::takes_one_pass(first)) {
    const auto values = formula(first, others...);
    const auto places = result.tensor_split(std::ssize(values));
    for (std::size_t i = 0; i < values.size(); ++i) places[i].copy_(values[i]);
    return;
  }
  const at::IntArrayRef shape = first.sizes();
  [&](const auto&... inputs) {
    for (Index channel = 0; channel < shape[0]; ++channel) {
      fusion::on_plane(formula, std::array{fusion::Plane(inputs, channel)...}, {result, channel},
                       shape[0] * result.stride(0), shape[1], shape[2]);
    }
  }(fusion::with_rows(first, shape), fusion::with_rows(others, shape)...);
}

/// Likewise, into a new tensor.
template <class Formula, class... Others>
Tensor fused(Formula formula, const Tensor& first, const Others&... others) {
  constexpr Index outputs = std::tuple_size_v<decltype(formula(0.F, (void(others), 0.F)...))>;
  Tensor result =
      at::empty({outputs * first.size(0), first.size(1), first.size(2)}, first.options());
  fuse_into(result, formula, first, others...);
  return result;
}

/// The sum, over pixels and channels, of a formula that gives one value.
template <class Formula, class... Others>
Tensor fused_sum(Formula formula, const Tensor& first, const Others&... others) {
  if (!fusion::takes_one_pass(first)) return formula(first, others...).sum();
  // Every row is added to the same one.
  const Tensor columns = at::zeros({first.size(0), 1, first.size(2)});
  const auto add = [formula](const auto& sum, const auto&... values) {
    return std::array{sum + formula(values...)};
  };
  fuse_into(columns.expand_as(first), add, columns.expand_as(first), first, others...);
  return columns.sum();
}

}  // namespace tessera
