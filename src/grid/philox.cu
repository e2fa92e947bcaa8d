#include <stdexcept>
#include <string>

#include "grid/philox.hpp"

namespace tessera::philox {
namespace {

template <bool Normal>
__global__ void fill(Job job) {
  const auto col = static_cast<std::int32_t>(blockIdx.x * blockDim.x + threadIdx.x);
  if (col < job.cols) fill_quad<Normal>(job, blockIdx.z, blockIdx.y, col);
}

}  // namespace

void fill_on_gpu(const Job& job, bool normal) {
  constexpr unsigned threads = 128;
  const dim3 blocks((job.cols + threads - 1) / threads, job.quads, job.channels);
  (normal ? fill<true> : fill<false>)<<<blocks, threads>>>(job);
  if (const cudaError_t error = cudaGetLastError(); error != cudaSuccess)
    throw std::runtime_error(std::string("drawing noise on the GPU: ") + cudaGetErrorString(error));
}

}  // namespace tessera::philox
