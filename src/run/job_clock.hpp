#pragma once

#include "base/numbers.hpp"
#include "tessera/options.hpp"

namespace tessera {

/// For a job that starts this long after the launch that the time limit counts from.
Options with_time_spent(Options options, double seconds);

/// Says when to checkpoint, and when to stop so that a last checkpoint still fits.
class JobClock {
 public:
  /// The limit counts from now. Without one in the options, it is the end of the SLURM job.
  explicit JobClock(const Options& options);

  double seconds() const { return age_.seconds(); }
  /// Until a checkpoint has been timed.
  void expect_checkpoint_of(double bytes);
  void note_sweep(double seconds) { sweep_ = std::max(seconds, 0.9 * sweep_); }
  void note_checkpoint(double seconds);

  bool checkpoint_is_due() const;
  /// Whether another sweep and this many checkpoints' worth of writing might overrun.
  bool must_stop(double checkpoints = 1) const;

 private:
  Stopwatch age_;
  Stopwatch since_checkpoint_;
  double limit_;
  double interval_;
  double sweep_ = 0;
  double checkpoint_ = 0;
  bool is_timed_ = false;
};

}  // namespace tessera
