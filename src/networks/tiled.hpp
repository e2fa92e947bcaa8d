#pragma once

#include "grid/noise.hpp"
#include "networks/denoiser.hpp"

namespace tessera {

/// Applies any denoiser to one tile of an image of any size and number of channels.
class TiledDenoiser {
 public:
  enum class Mode : std::uint8_t {
    /// The network's answer for the whole image, to rounding.
    faithful,
    /// A thin halo, and a random turn and grid shift so that the network's grid leaves no pattern.
    sampling,
  };

  TiledDenoiser(std::shared_ptr<const Denoiser> denoiser, const Box& domain, Mode mode);

  /// What a call reads for this core.
  Box window(const Box& core) const { return core.grown(halo_ + 2 * traits().stride) & domain_; }

  /// The denoised core. `noisy` covers window(core); `level` has one value for each channel or for
  /// each pixel too. All tiles of a call share its key.
  Tensor operator()(const Tensor& noisy, const Tensor& level, const Box& core, NoiseKey key) const;

 private:
  struct Call;

  const DenoiserTraits& traits() const { return denoiser_->traits(); }
  /// Denoises parts of one size as a batch.
  Tensor run(const Call& call, std::span<const Box> parts) const;
  Tensor blend_patches(const Call& call, const Box& core, Size shift) const;

  std::shared_ptr<const Denoiser> denoiser_;
  Box domain_;
  Mode mode_;
  Index halo_;
};

}  // namespace tessera
