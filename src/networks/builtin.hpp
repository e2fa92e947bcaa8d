#pragma once

#include "networks/denoiser.hpp"
#include "networks/unet.hpp"

namespace tessera {

/// Tessera's own denoiser: a U-Net at half resolution. It sees only local differences divided by
/// the noise level, so it is blind to offset and scale, and it predicts the noise.
class BuiltinNetwork : public Denoiser {
 public:
  /// What a weights file of this architecture says in its metadata.
  static constexpr const char* format = "tessera-unet";

  /// Where training starts, for 1 or 3 channels.
  static Weights untrained(Index channels, NoiseKey key);
  /// Brings a model, or a checkpoint of its training, to the current version of the format.
  static void upgrade(Weights& weights);

  explicit BuiltinNetwork(Parameters& parameters);
  Tensor denoise(const Tensor& noisy, const Tensor& level) const override;

 private:
  UNet unet_;
};

}  // namespace tessera
