#pragma once

#include "factors/posterior.hpp"

namespace tessera {

/// The most flux that saturation can hide in so many pixels: what a point would lose that was just
/// too faint to fill one more. It is infinite if they outnumber those that the optics light.
/// Both are doubles on the host, with one column for each channel.
Tensor hidden_light(const Posterior& posterior, const Tensor& full_pixels);

}  // namespace tessera
