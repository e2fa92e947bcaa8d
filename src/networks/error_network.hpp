#pragma once

#include "networks/unet.hpp"

namespace tessera {

/// What a restoration shows of its own error. All are images of one shape.
struct Evidence {
  Tensor mean;
  Tensor variance;  ///< Of the draws.
  Tensor noise_variance;
  Tensor residual;  ///< In noise deviations, and NaN where there is no reading.
};

/// Foretells how far a restoration's mean is from the truth, from the patterns round each pixel. It
/// is blind to offset and scale, and takes each channel by itself. Thread-safe.
class ErrorNetwork {
 public:
  static const UNet::Shape shape;
  /// Sides are multiples of this.
  static constexpr Index stride = 8;
  /// Evidence from farther away matters little.
  static constexpr Index halo = 32;

  /// Channels x planes x rows x columns. The last plane is the unit in which the error is told.
  static Tensor features(const Evidence& evidence);

  ErrorNetwork(const Weights& weights, at::Device device);
  /// From features, a bound that 90 % of errors keep to: channels x rows x columns.
  Tensor operator()(const Tensor& features) const;

 private:
  UNet unet_;
};

}  // namespace tessera
