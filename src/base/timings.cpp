#include "base/timings.hpp"

#include <algorithm>
#include <atomic>
#include <utility>

namespace tessera {
namespace {

// NOLINTBEGIN(cppcoreguidelines-avoid-non-const-global-variables)
std::array<std::atomic<double>, phase_names.size()> spent;
thread_local PhaseTimer* innermost = nullptr;
// NOLINTEND(cppcoreguidelines-avoid-non-const-global-variables)

}  // namespace

PhaseTimer::PhaseTimer(Phase phase) : phase_(phase), outer_(std::exchange(innermost, this)) {}

PhaseTimer::~PhaseTimer() {
  const double seconds = clock_.seconds();
  spent[static_cast<std::size_t>(phase_)] += seconds - inside_;
  if (outer_ != nullptr) outer_->inside_ += seconds;
  innermost = outer_;
}

std::array<double, phase_names.size()> PhaseTimer::totals() {
  std::array<double, phase_names.size()> seconds{};
  std::ranges::copy(spent, seconds.begin());
  return seconds;
}

}  // namespace tessera
