#pragma once

#include "operators/operator.hpp"

namespace tessera {

/// The narrowest halo, up to `most`, at which what lies beyond would move a draw of x by under
/// `tolerance` of its deviation. All readings are seen and equally noisy, the optics are stationary
/// with no binning, and x's gradient is tied with `tie_over_noise` deviations for each channel.
Index halo_for_fading(const Operator& optics, const Tensor& tie_over_noise, double tolerance,
                      Index most);

}  // namespace tessera
