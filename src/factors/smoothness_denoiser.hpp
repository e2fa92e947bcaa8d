#pragma once

#include "networks/denoiser.hpp"

namespace tessera {

/// The exact denoiser of the prior weight / 2 * |grad x|^2, with one weight for each channel. With
/// it, the samplers made for networks have a known answer.
std::shared_ptr<const Denoiser> make_smoothness_denoiser(const Tensor& weight);

}  // namespace tessera
