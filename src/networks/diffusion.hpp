#pragma once

#include <functional>

#include "networks/denoiser.hpp"

// The parts that diffusers' and guided-diffusion's U-Nets share.
namespace tessera::diffusion {

using Function = std::function<Tensor(const Tensor&)>;
/// Takes activations and the embedded time step.
using Layer = std::function<Tensor(const Tensor&, const Tensor&)>;
using Stage = std::vector<Layer>;

struct Normalisation {
  Index groups = 32;
  double epsilon = 1e-5;
};

Function group_norm(Parameters& parameters, const std::string& name, Normalisation how);
Function linear(Parameters& parameters, const std::string& name);
/// A convolution that must have a bias.
Conv biased_conv(Parameters& parameters, const std::string& name, Index kernel, Index stride = 1,
                 std::optional<Index> padding = std::nullopt);
Layer timeless(Function function);
Tensor double_size(const Tensor& x);

struct ResidualNames {
  std::string norm1, conv1, time, norm2, conv2, shortcut;
};
/// `resample` changes the size inside the block, if it is given.
Layer residual(Parameters& parameters, const ResidualNames& names, Normalisation how,
               Function resample = {});

/// `project` turns batch x pixels x channels into 3 x batch x heads x pixels x head channels.
Layer attention(Function norm, Function project, Function output);

struct Unet {
  /// From a column of steps to rows of their sines and cosines.
  Function waves;
  Function time1, time2;
  std::vector<Stage> down;  ///< Each leaves a skip connection.
  Stage middle;
  std::vector<Stage> up;  ///< Each takes one.
  Function last_norm, last_conv;
};

/// Sines and cosines of step * 10000^(-i / (count / 2 - shift)).
Function step_waves(Index count, double shift, bool cosines_first);

enum class Prediction : std::uint8_t { noise, sample, velocity };

/// Wraps a U-Net for images from -1 to 1, trained on the variance-preserving process with `betas`.
std::unique_ptr<Denoiser> make_denoiser(Unet unet, const Tensor& betas, Prediction prediction,
                                        const Backend& backend, const DenoiserTraits& traits);

}  // namespace tessera::diffusion
