#pragma once

#include <string>

#include "grid/noise.hpp"

namespace tessera {

enum class SceneKind : std::uint8_t {
  leaves,   ///< Opaque shapes that hide one another: dead leaves.
  cascade,  ///< Transparent discs that multiply: a compound Poisson cascade.
  stars,    ///< Point sources over five decades of flux, and galaxies.
  cells,    ///< Spots, filaments and nuclei.
};
SceneKind scene_kind(const std::string& name);

/// An unbounded random picture. Objects lie at Poisson points, with radii of density 1 / r^3. Any
/// box can be drawn alone, in time that follows its area, and boxes agree where they overlap.
struct Scene {
  SceneKind kind = SceneKind::leaves;
  NoiseKey key{0};
  Index channels = 1;  ///< 1 or 3.
  double smallest_radius = 2;
  /// Scales the number of objects.
  double crowding = 1;
  /// The share of leaves that have stripes.
  double striped = 0.1;
  /// Stars' Gaussian deviation in pixels; at 0 each is one pixel.
  double star_width = 0;

  /// A scene of this kind with random settings.
  static Scene varied(SceneKind kind, Index channels, Dice& dice);

  /// Values run from 0 to about 1, except that the faintest star has flux 1 and the brightest 1e5.
  Tensor draw(const Box& box) const;
};

}  // namespace tessera
