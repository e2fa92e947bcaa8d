#pragma once

namespace tessera::gpu_block {

/// y = x + closing(SiLU(opening(x))), all in bfloat16 with channels last. GpuBlock packs the
/// weights.
struct Job {
  const void* x;
  const void* opening;
  const void* closing;
  void* y;
  int images;
  int rows;
  int cols;
};

/// Runs on the default stream, which is LibTorch's.
using Kernel = void (*)(const Job&);

/// Null if this GPU has none for so many channels. Itself null in builds without nvcc.
[[gnu::weak]] Kernel kernel_for(int width);

}  // namespace tessera::gpu_block
