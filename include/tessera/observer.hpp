#pragma once

#include <functional>
#include <string>

namespace tessera {

struct Progress {
  std::string stage;  ///< Such as "calibrating" or "sampling".
  double done = 0;    ///< The share of the stage, from 0 to 1.
  double seconds_left = 0;
};

/// How a job talks to its caller. Any member may be empty.
struct Observer {
  /// Called on the first rank only.
  std::function<void(const std::string&)> message;
  std::function<void(const Progress&)> progress;
  /// Asked on every rank between sweeps. If it is true on any, the job checkpoints and stops.
  std::function<bool()> should_stop;
};

}  // namespace tessera
