#pragma once

#include "factors/posterior.hpp"

namespace tessera {

/// A window's `image`, with its sources and then its ground rescaled to the flux that the data
/// show.
///
/// A denoiser does not keep the flux of a dark scene, and readings that are noisier than rho put it
/// back too slowly. The prior must have a lower bound. Each reading is first moved by `jitter` of
/// its own deviations, so that draws still differ in flux.
Tensor with_fluxes_fitted(const Posterior& posterior, Tensor image, const Readings& readings,
                          const Tensor& jitter, const Box& window);

}  // namespace tessera
