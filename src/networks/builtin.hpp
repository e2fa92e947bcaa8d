#pragma once

#include "networks/denoiser.hpp"

namespace tessera {

/// Tessera's own denoiser: a three-level U-Net at half resolution, with no bias, normalisation or
/// attention. It sees only local differences divided by the noise level, so it is blind to offset
/// and scale, and it predicts the noise.
class BuiltinNetwork : public Denoiser {
 public:
  /// What a weights file of this architecture says in its metadata.
  static constexpr const char* format = "tessera-unet";
  static constexpr const char* format_version = "1";

  /// The name and shape of each weight, for 1 or 3 channels.
  static std::map<std::string, std::vector<Index>> weight_shapes(Index channels);

  explicit BuiltinNetwork(Parameters& parameters);
  Tensor denoise(const Tensor& noisy, const Tensor& level) const override;

 private:
  struct Level {
    Level(Parameters& parameters, const std::string& name);

    ResidualBlock encode;
    Conv down;
    Conv up;
    ResidualBlock decode;
  };

  Tensor unet(const Tensor& x, std::size_t depth) const;

  Backend backend_;
  Conv head_;
  std::vector<Level> levels_;
  std::vector<ResidualBlock> bottom_;
  Conv tail_;
};

}  // namespace tessera
