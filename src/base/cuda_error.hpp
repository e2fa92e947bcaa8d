#pragma once

#include <cuda_runtime.h>

#include <stdexcept>
#include <string>

namespace tessera {

/// For the files that nvcc compiles.
inline void check_cuda(cudaError_t error, const char* doing) {
  if (error != cudaSuccess)
    throw std::runtime_error(std::string(doing) + ": " + cudaGetErrorString(error));
}

}  // namespace tessera
