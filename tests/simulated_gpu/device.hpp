#pragma once

// A stand-in for LibTorch's CUDA backend, loaded with LD_PRELOAD. It computes on the CPU, refuses
// what CUDA refuses, and counts the work and the waits. It says nothing of CUDA's own kernels.

#include "base/tensor.hpp"

namespace tessera::simulated {

inline at::Device gpu() { return {at::kCUDA, 0}; }

/// The same memory, as the host may see it.
Tensor on_host(const Tensor& tensor);
/// The same memory, at an address where the host faults. It shares the storage of any of
/// `relatives` that holds it already.
Tensor on_gpu(const Tensor& host, const std::vector<Tensor>& relatives);
/// Follows an operation that may have resized or replaced the host's memory.
void follow(const Tensor& tensor, const Tensor& host);

}  // namespace tessera::simulated
