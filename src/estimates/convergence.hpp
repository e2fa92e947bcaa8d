#pragma once

#include "base/tensor.hpp"

// The rank-normalised diagnostics of Vehtari et al. (2021). Samples are chains x draws, in float64.
// With fewer than four draws a chain, the answer is NaN.
namespace tessera {

double effective_sample_size(const Tensor& samples);
double split_r_hat(const Tensor& samples);

}  // namespace tessera
