#include <torch/csrc/inductor/aoti_package/model_package_loader.h>
#include <torch/csrc/jit/serialization/import.h>

#include <mutex>

#include "base/error.hpp"
#include "base/text.hpp"
#include "networks/architectures.hpp"

namespace tessera {
namespace {

/// A compiled function of one image and its noise level, with what its file says about it.
class Program : public Denoiser {
 public:
  using Function = std::function<Tensor(const Tensor&, const Tensor&)>;

  Program(const char* kind, Function function, const Json& stated, Index channels)
      : function_(std::move(function)) {
    const Index reach = stated.value("reach", 32);
    traits_ = {.name = kind,
               .channels = stated.value("channels", channels),
               .stride = stated.value("stride", 8),
               .reach = reach,
               .halo = reach,
               .patch = stated.value("patch", 0),
               .highest_level = stated.value("highest_level", 0.3)};
    require((traits_.channels == 1 || traits_.channels == 3) && traits_.stride >= 1 &&
                traits_.stride <= 256 && reach >= 0 && reach <= 1024 &&
                (traits_.patch == 0 || (traits_.patch >= 8 && traits_.patch <= 2048)) &&
                traits_.highest_level > 0,
            "its channels, stride, reach, patch or highest_level is out of range");
  }

  Tensor denoise(const Tensor& noisy, const Tensor& level) const override {
    const at::NoGradGuard no_gradients;
    std::vector<Tensor> results;
    for (Index i = 0; i < noisy.size(0); ++i)
      results.push_back(function_(noisy.narrow(0, i, 1).contiguous(),
                                  level[i % level.size(0)].reshape({1}).clone()));
    return at::cat(results).to(at::kFloat);
  }

 private:
  Function function_;
};

}  // namespace

std::unique_ptr<Denoiser> load_torchscript(const fs::path& path, Index channels,
                                           at::Device device) {
  torch::jit::ExtraFilesMap extra{{"tessera.json", "{}"}};
  auto module = std::make_shared<torch::jit::Module>(torch::jit::load(path, device, extra));
  module->eval();
  const auto forward = [module](const Tensor& x, const Tensor& level) {
    // The optimiser changes the arithmetic after a few calls, and so the bits.
    const torch::jit::GraphOptimizerEnabledGuard as_written(false);
    return module->forward({x, level}).toTensor();
  };
  return std::make_unique<Program>("TorchScript", forward, Json::parse(extra["tessera.json"]),
                                   channels);
}

std::unique_ptr<Denoiser> load_aoti(const fs::path& path, Index channels, at::Device device) {
  auto package = std::make_shared<torch::inductor::AOTIModelPackageLoader>(path);
  auto metadata = package->get_metadata();
  const std::string made_for = metadata["AOTI_DEVICE_KEY"];
  require(made_for == c10::DeviceTypeName(device.type(), /*lower_case=*/true),
          "it was compiled for another device; use --device {}", made_for);
  const auto forward = [package](const Tensor& x, const Tensor& level) {
    return package->run({x, level}).at(0);
  };
  return std::make_unique<Program>("AOTInductor", forward,
                                   Json::parse(metadata.emplace("tessera", "{}").first->second),
                                   channels);
}

}  // namespace tessera
