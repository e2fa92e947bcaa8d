#pragma once

#include <optional>

#include "factors/potential.hpp"
#include "grid/footprint.hpp"
#include "grid/windows.hpp"
#include "networks/denoiser.hpp"
#include "operators/operator.hpp"

namespace tessera {

/// The map from the input's units to the sampler's, in which an image runs from about 0 to 1.
struct Units {
  Tensor offset;  ///< One value for each channel.
  Tensor scale;

  Tensor to_standard(const Tensor& level) const { return (level - offset).div_(scale); }
  Tensor to_input(const Tensor& level) const { return offset.addcmul(level, scale); }
};

enum class PriorKind : std::uint8_t { network, total_variation, gaussian };

struct Prior {
  PriorKind kind = PriorKind::network;
  /// Every prior but total variation has one.
  std::shared_ptr<const Denoiser> denoiser;
  /// Of the gradient, and its weight for each channel. Networks have neither.
  PotentialPointer potential;
  Tensor weight;
  /// The least value of each channel, if there is one.
  Tensor lower_bound;
};

/// Everything that defines the distribution to sample. Only the fields are in the input's units.
struct Posterior {
  /// One layer. It must outlive the fields, so it comes first.
  std::unique_ptr<Layout> layout;
  Field data;  ///< NaN where lost.
  std::optional<Field> deviation;
  /// The final coupling, where it varies from pixel to pixel.
  std::optional<Field> rho;
  Units units;
  OperatorPointer optics;
  LikelihoodPointer likelihood;
  Prior prior;
  /// The noise deviation at a typical level, for each channel.
  Tensor noise;
  Tensor saturation;  ///< May be undefined.
  /// If there is one, nothing outside it is restored.
  std::optional<Footprint> footprint;

  const Machine& machine() const { return layout->machine(); }
  const Tiling& tiling() const { return layout->tiling(); }
  Index channels() const { return data.channels(); }
  /// Whether the prior takes the channels together, as those of a colour picture.
  bool is_colour() const {
    return channels() == 3 && prior.denoiser && prior.denoiser->traits().channels == 3;
  }
  /// Whether the noise and the optics are the same everywhere.
  bool is_even() const {
    return !likelihood->follows_level() && !deviation && optics->is_stationary();
  }
  /// The data round a core that a solve may use, and a window for them that is quick to transform.
  Windows::Shape window_with(Index halo) const;
};

/// The data under the windows of a layout's tiles. Collective to construct.
class ReadingWindows {
 public:
  ReadingWindows(const Posterior& posterior, const Layout& readers, const Windows::Shape& shape);

  const Box& box(const Tile& tile) const { return data_.box(tile.slot); }
  /// Every reading in the window.
  Readings all(const Tile& tile) const;
  /// Only those whose footprints lie inside it.
  Readings usable(const Tile& tile) const;
  /// Zeroes a window's image wherever a reading's footprint would leave the window.
  void zero_rim(const Tensor& image) const;

 private:
  const Posterior& posterior_;
  Windows data_;
  std::optional<Windows> deviation_;
};

}  // namespace tessera
