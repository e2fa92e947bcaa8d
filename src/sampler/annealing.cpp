#include "sampler/annealing.hpp"

#include <algorithm>
#include <cmath>

namespace tessera {

Gains Annealing::at(double rho_over_end) const {
  const double heat = std::clamp(std::log(rho_over_end / 1.25) / std::log(3.3), 0.0, 1.0);
  Gains gains;
  for (const auto gain : {&Gains::overshoot, &Gains::data_variance, &Gains::z_noise,
                          &Gains::data_noise, &Gains::kept, &Gains::dual}) {
    gains.*gain = std::lerp(cool.*gain, hot.*gain, heat);
  }
  return gains;
}

}  // namespace tessera
