#pragma once

#include "base/json.hpp"
#include "networks/denoiser.hpp"

// Other people's networks, by the key layouts of their files. Use load_model, which picks one.
namespace tessera {

/// FFDNet and DnCNN, as KAIR and deepinv name their weights.
std::unique_ptr<Denoiser> make_plain_cnn(Parameters& parameters);
std::unique_ptr<Denoiser> make_drunet(Parameters& parameters);
/// guided-diffusion's U-Net, with 64 channels a head and 1000 linear steps.
std::unique_ptr<Denoiser> make_adm(Parameters& parameters);
/// diffusers' UNet2DModel.
std::unique_ptr<Denoiser> make_diffusers(Parameters& parameters, const Json& config,
                                         const Json& scheduler);

/// Programs whose signature is in docs/priors.md. They run code from their files.
std::unique_ptr<Denoiser> load_torchscript(const fs::path& path, Index channels, at::Device device);
std::unique_ptr<Denoiser> load_aoti(const fs::path& path, Index channels, at::Device device);

}  // namespace tessera
