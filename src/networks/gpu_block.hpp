#pragma once

#include <optional>

#include "base/tensor.hpp"
#include "networks/gpu_block_kernel.hpp"

namespace tessera {

/// x + closing(SiLU(opening(x))) in one pass over a GPU's memory, where cuDNN takes three.
class GpuBlock {
 public:
  /// Nothing, unless the weights are 3 x 3 and 1 x 1, in bfloat16, and of a width with a kernel.
  static std::optional<GpuBlock> from(const Tensor& opening, const Tensor& closing);

  Tensor operator()(const Tensor& x) const;

 private:
  GpuBlock(gpu_block::Kernel kernel, const Tensor& opening, const Tensor& closing);

  gpu_block::Kernel kernel_;
  Tensor opening_;
  Tensor closing_;
};

}  // namespace tessera
