#pragma once

#include "networks/unet.hpp"
#include "operators/operator.hpp"

namespace tessera {

/// What a restoration shows of its own error. All are images of one shape.
struct Evidence {
  Tensor mean;
  Tensor variance;  ///< Of the draws.
  Tensor noise_variance;
  Tensor residual;  ///< In noise deviations, and NaN where there is no reading.
  Tensor echo;      ///< From echo_of.
};

/// Where in the image the residuals come from: a damped inverse of the optics, scaled so that white
/// noise keeps its deviation. `residual` is on the data's grid.
Tensor echo_of(const Operator& optics, const Tensor& residual, const Box& window);

/// The echo that every channel of a colour picture is given. They share their fine detail, which
/// shows more clearly in all together. White noise keeps its deviation.
inline Tensor pooled(const Tensor& echo) {
  return (echo.sum(0, /*keepdim=*/true) / std::sqrt(static_cast<double>(echo.size(0))))
      .expand_as(echo);
}

/// Foretells how far a restoration's mean is from the truth, from the patterns round each pixel. It
/// is blind to offset and scale, and takes each channel by itself. Thread-safe.
class ErrorNetwork {
 public:
  static const UNet::Shape shape;
  /// Sides are multiples of this.
  static constexpr Index stride = 8;
  /// Evidence from farther away matters little.
  static constexpr Index halo = 32;
  /// The share of errors that keep within its bounds.
  static constexpr double level = 0.9;

  /// Channels x planes x rows x columns. The last plane is the unit in which the error is told.
  static Tensor features(const Evidence& evidence);

  ErrorNetwork(const Weights& weights, at::Device device);
  /// From features, how far below the mean and how far above it the truth may lie: channels x 2 x
  /// rows x columns.
  Tensor operator()(const Tensor& features) const;

 private:
  UNet unet_;
};

}  // namespace tessera
