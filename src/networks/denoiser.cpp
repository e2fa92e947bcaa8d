#include "networks/denoiser.hpp"

#include "base/error.hpp"
#include "networks/architectures.hpp"
#include "networks/builtin.hpp"

namespace tessera {
namespace {

fs::path first_present(const std::vector<fs::path>& choices) {
  const auto found =
      std::ranges::find_if(choices, [](const fs::path& path) { return fs::exists(path); });
  require(found != choices.end(), "the folder has no {}", choices.front().filename().string());
  return *found;
}

Model from_folder(const fs::path& folder, const Backend& backend) {
  const fs::path unet = fs::exists(folder / "unet") ? folder / "unet" : folder;
  require(!fs::exists(unet / "../vqvae") && !fs::exists(unet / "../vae"),
          "this is a latent diffusion model; a prior must work on pixels");
  const MappedFile config(first_present({unet / "config.json"}));
  const MappedFile scheduler(
      first_present({folder / "scheduler_config.json", folder / "scheduler/scheduler_config.json",
                     folder / "../scheduler/scheduler_config.json"}));
  const MappedFile file(first_present(
      {unet / "diffusion_pytorch_model.safetensors", unet / "diffusion_pytorch_model.bin"}));
  const Weights weights = parse_weights(file.bytes());
  Parameters parameters(weights, backend);
  Model model{.denoiser = make_diffusers(parameters, Json::parse(config.bytes()),
                                         Json::parse(scheduler.bytes())),
              .checksum = checksum_of(file.bytes(),
                                      checksum_of(config.bytes(), checksum_of(scheduler.bytes())))};
  parameters.check_all_taken();
  return model;
}

std::unique_ptr<Denoiser> recognise(Parameters& parameters) {
  if (parameters.metadata("format") == BuiltinNetwork::format)
    return std::make_unique<BuiltinNetwork>(parameters);
  if (parameters.has("m_head.weight")) return make_drunet(parameters);
  if (parameters.has("model.0.weight") || parameters.has("in_conv.weight"))
    return make_plain_cnn(parameters);
  if (parameters.has("time_embed.0.weight")) return make_adm(parameters);
  require(!parameters.has("conv_in.weight"), "these are diffusers weights; give their folder");
  refuse(
      "not a known architecture (Tessera, FFDNet, DnCNN, DRUNet, guided-diffusion); export it as "
      "TorchScript");
}

Model from_weights(std::string_view file, const Backend& backend) {
  Weights weights = parse_weights(file);
  Model model{.checksum = checksum_of(file)};
  if (const auto node = weights.tensors.extract("reference")) {
    model.reference = node.mapped().to(at::kFloat);
    require(model.reference.dim() == 4, "the reference patches are misshapen");
  }
  // deepinv stores its copy of guided-diffusion's schedule among the weights.
  std::erase_if(weights.tensors,
                [](const auto& entry) { return entry.first.ends_with("alphas_cumprod"); });
  if (weights.metadata["format"] == BuiltinNetwork::format) BuiltinNetwork::upgrade(weights);
  Parameters parameters(weights, backend);
  model.denoiser = recognise(parameters);
  parameters.check_all_taken();
  return model;
}

Model from_file(const fs::path& path, bool colour, const Backend& backend) {
  require(fs::exists(path), "no such file; a prior is builtin, tv, gaussian, or a model's path");
  const MappedFile file(path);
  const auto entries =
      file.bytes().starts_with("PK\3\4") ? zip_entries(file.bytes()) : std::vector<std::string>();
  const auto has_entry = [&](const char* part) {
    return std::ranges::any_of(
        entries, [&](const auto& name) { return name.find(part) != std::string::npos; });
  };
  if (!has_entry("aotinductor") && !has_entry("constants.pkl")) {
    require(entries.empty() || has_entry("data.pkl"),
            "compile this export with aoti_compile_and_package");
    return from_weights(file.bytes(), backend);
  }
  const auto load = has_entry("aotinductor") ? load_aoti : load_torchscript;
  return {.denoiser = load(path, colour ? 3 : 1, backend.device),
          .checksum = checksum_of(file.bytes())};
}

/// Weights that do not fit together show only in a call.
void try_out(const Denoiser& denoiser, at::Device device) {
  const DenoiserTraits& traits = denoiser.traits();
  require(traits.channels == 1 || traits.channels == 3, "a prior has 1 or 3 channels, not {}",
          traits.channels);
  const Index side = traits.patch > 0 ? traits.patch : round_up(32, traits.stride);
  const Tensor image = at::full({1, traits.channels, side, side}, 0.5, device);
  const Tensor result = denoiser.denoise(image, at::full({1, 1, 1, 1}, 0.1, device));
  require(result.sizes() == image.sizes(), "the network's output is not the size of its input");
}

}  // namespace

Model load_model(const std::string& name, bool colour, const Backend& backend) {
  return reading(name, [&] {
    if (name == "builtin") return from_weights(builtin_file(colour), backend);
    Model model =
        fs::is_directory(name) ? from_folder(name, backend) : from_file(name, colour, backend);
    try_out(*model.denoiser, backend.device);
    return model;
  });
}

}  // namespace tessera
