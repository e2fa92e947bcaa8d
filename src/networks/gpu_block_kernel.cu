#include <cuda_bf16.h>
#include <cuda_pipeline.h>

#include "base/cuda_error.hpp"
#include "networks/gpu_block_kernel.hpp"

namespace tessera::gpu_block {
namespace {

constexpr int warps = 4;
constexpr int lanes = 32;
/// A tensor core takes this many pixels of a row, times this many channels.
constexpr int span = 16;

// One lane's shares of 16 x 16 matrices, in the order that the tensor cores define.
using Pixels = uint4;
using Weights = uint4;
struct Sums {
  float4 low;
  float4 high;
};

__device__ Pixels load_pixels(const uint4* row_of_this_lane) {
  Pixels a{};
#if __CUDA_ARCH__ >= 800
  asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
               : "=r"(a.x), "=r"(a.y), "=r"(a.z), "=r"(a.w)
               : "r"(static_cast<unsigned>(__cvta_generic_to_shared(row_of_this_lane))));
#endif
  return a;
}

__device__ void add_product(float4& sums, Pixels a, unsigned b0, unsigned b1) {
#if __CUDA_ARCH__ >= 800
  asm("mma.sync.aligned.m16n8k16.row.col.f32.bf16.bf16.f32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, "
      "{%8, %9}, {%0, %1, %2, %3};"
      : "+f"(sums.x), "+f"(sums.y), "+f"(sums.z), "+f"(sums.w)
      : "r"(a.x), "r"(a.y), "r"(a.z), "r"(a.w), "r"(b0), "r"(b1));
#endif
}

__device__ void add_product(Sums& sums, Pixels a, Weights b) {
  add_product(sums.low, a, b.x, b.y);
  add_product(sums.high, a, b.z, b.w);
}

__device__ unsigned packed(float first, float second) {
  const __nv_bfloat162_raw pair = __floats2bfloat162_rn(first, second);
  return pair.x | unsigned{pair.y} << 16;
}

__device__ unsigned plus(unsigned pair, float first, float second) {
  return packed(__uint_as_float(pair << 16) + first, __uint_as_float(pair & 0xffff0000) + second);
}

/// Sums lie in the lanes just as the next product wants them, so they never leave the registers.
__device__ Pixels activated(const Sums& sums) {
  const auto silu = [](float x) { return __fdividef(x, 1 + __expf(-x)); };
  const auto& [low, high] = sums;
  return {packed(silu(low.x), silu(low.y)), packed(silu(low.z), silu(low.w)),
          packed(silu(high.x), silu(high.y)), packed(silu(high.z), silu(high.w))};
}

/// A thread block's pixels, with a rim of one. Each warp has `Rows` of its rows.
template <int Width, int Rows>
struct Patch {
  static constexpr int rows = warps * Rows + 2;
  static constexpr int cols = span + 2;
  static constexpr int octets = Width / 8;

  __device__ void load(const Job& job, int top, int left) {
    const auto* image =
        static_cast<const uint4*>(job.x) + size_t{blockIdx.z} * job.rows * job.cols * octets;
    for (int i = threadIdx.x; i < rows * cols * octets; i += warps * lanes) {
      const int row = i / (cols * octets);
      const int col = i / octets % cols;
      const int y = top + row - 1;
      const int x = left + col - 1;
      uint4& place = values[row][col][i % octets];
      if (y >= 0 && y < job.rows && x >= 0 && x < job.cols) {
        __pipeline_memcpy_async(&place, image + (size_t(y) * job.cols + x) * octets + i % octets,
                                sizeof place);
      } else {
        place = {};
      }
    }
    __pipeline_commit();
    __pipeline_wait_prior(0);
    __syncthreads();
  }

  uint4 values[rows][cols][octets + 1];  // The spare one puts neighbours in different banks.
};

template <int Width, int Rows>
__global__ void __launch_bounds__(warps* lanes, 3) residual_block(Job job) {
  constexpr int groups = Width / span;
  __shared__ Patch<Width, Rows> patch;
  const int top = blockIdx.y * warps * Rows;
  const int left = blockIdx.x * span;
  patch.load(job, top, left);

  const int lane = threadIdx.x % lanes;
  const int first_row = threadIdx.x / lanes * Rows;
  Sums sums[Rows][groups] = {};
  const Weights* opening = static_cast<const Weights*>(job.opening) + lane;
#pragma unroll 3
  for (int tap = 0; tap < 9; ++tap) {
#pragma unroll
    for (int in = 0; in < groups; ++in) {
      Pixels pixels[Rows];
#pragma unroll
      for (int row = 0; row < Rows; ++row) {
        pixels[row] = load_pixels(
            &patch.values[first_row + row + tap / 3][lane % span + tap % 3][2 * in + lane / span]);
      }
#pragma unroll
      for (int out = 0; out < groups; ++out) {
        const Weights weights = __ldg(opening + ((tap * groups + in) * groups + out) * lanes);
#pragma unroll
        for (int row = 0; row < Rows; ++row) add_product(sums[row][out], pixels[row], weights);
      }
    }
  }

  Pixels hidden[Rows][groups];
#pragma unroll
  for (int i = 0; i < Rows * groups; ++i)
    hidden[i / groups][i % groups] = activated(sums[i / groups][i % groups]);

  const Weights* closing = static_cast<const Weights*>(job.closing) + lane;
  for (int out = 0; out < groups; ++out) {
    Sums change[Rows] = {};
#pragma unroll
    for (int in = 0; in < groups; ++in) {
      const Weights weights = __ldg(closing + (in * groups + out) * lanes);
#pragma unroll
      for (int row = 0; row < Rows; ++row) add_product(change[row], hidden[row][in], weights);
    }
    // A lane has four neighbouring channels of two pixels.
    const int quad = 4 * out + lane % 4;
    const auto store = [&](int row, int col, float4 by) {
      if (top + row >= job.rows || left + col >= job.cols) return;
      const uint2 x = reinterpret_cast<const uint2*>(patch.values[row + 1][col + 1])[quad];
      const size_t pixel = (size_t{blockIdx.z} * job.rows + top + row) * job.cols + left + col;
      static_cast<uint2*>(job.y)[pixel * (Width / 4) + quad] = {plus(x.x, by.x, by.y),
                                                                plus(x.y, by.z, by.w)};
    };
#pragma unroll
    for (int row = 0; row < Rows; ++row) {
      const auto& [low, high] = change[row];
      store(first_row + row, lane / 4, {low.x, low.y, high.x, high.y});
      store(first_row + row, lane / 4 + 8, {low.z, low.w, high.z, high.w});
    }
  }
}

template <int Width, int Rows>
void launch(const Job& job) {
  const dim3 blocks((job.cols + span - 1) / span, (job.rows + warps * Rows - 1) / (warps * Rows),
                    job.images);
  residual_block<Width, Rows><<<blocks, warps * lanes>>>(job);
  check_cuda(cudaGetLastError(), "running the prior on the GPU");
}

}  // namespace

Kernel kernel_for(int width) {
  cudaFuncAttributes compiled{};
  check_cuda(cudaFuncGetAttributes(&compiled, residual_block<48, 4>), "loading a GPU kernel");
  if (compiled.ptxVersion < 80) return nullptr;
  // As many rows as a lane has registers for.
  switch (width) {
    case 48: return launch<48, 4>;
    case 64: return launch<64, 3>;
    case 80: return launch<80, 3>;
    case 96: return launch<96, 2>;
    case 128: return launch<128, 2>;
    default: return nullptr;
  }
}

}  // namespace tessera::gpu_block
