#pragma once

#include <array>
#include <cstdint>

#include "base/numbers.hpp"

namespace tessera {

enum class Phase : std::uint8_t { network, x_step, noise, exchange };
inline constexpr std::array phase_names{"network", "x_step", "noise", "exchange"};

/// Charges its lifetime to a phase, less that of any timers inside it. A GPU works behind the
/// host's back, so there only the total of a run means anything.
class PhaseTimer {
 public:
  explicit PhaseTimer(Phase phase);
  PhaseTimer(const PhaseTimer&) = delete;
  PhaseTimer& operator=(const PhaseTimer&) = delete;
  ~PhaseTimer();

  /// Seconds so far in each phase, over all threads of this process.
  static std::array<double, phase_names.size()> totals();

 private:
  Phase phase_;
  PhaseTimer* outer_;
  Stopwatch clock_;
  double inside_ = 0;
};

}  // namespace tessera
