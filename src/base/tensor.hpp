#pragma once

#include <ATen/ATen.h>
#include <ATen/core/grad_mode.h>

#include <span>
#include <vector>

#include "base/numbers.hpp"

namespace tessera {

/// Unless a declaration says otherwise: float32, channels x rows x columns.
using Tensor = at::Tensor;

inline double scalar(const Tensor& one_value) { return one_value.item<double>(); }
inline bool any_true(const Tensor& flags) { return flags.any().item<bool>(); }

/// One value per channel, shaped to broadcast over an image.
inline Tensor per_channel(const std::vector<double>& values, at::Device device) {
  return at::tensor(values, at::kDouble).to(device, at::kFloat).view({-1, 1, 1});
}

/// The elements of a contiguous tensor on the host.
template <class T>
std::span<T> elements(const Tensor& tensor) {
  return {tensor.data_ptr<T>(), static_cast<std::size_t>(tensor.numel())};
}

inline std::vector<double> to_vector(const Tensor& tensor) {
  const Tensor host = tensor.to(at::kCPU, at::kDouble).contiguous();
  const auto values = elements<double>(host);
  return {values.begin(), values.end()};
}

}  // namespace tessera
