#pragma once

#include <fstream>

#include "base/files.hpp"
#include "base/json.hpp"
#include "base/numbers.hpp"
#include "tessera/observer.hpp"

namespace tessera {

/// OUTPUT.log: one JSON object a line, added to by every launch of a job.
class JobLog {
 public:
  /// Until then, nothing is written.
  void open(const fs::path& output);
  void add(const std::string& event, Json details = Json::object());
  /// `observer`, with all that it hears also logged. The log must outlive it.
  Observer around(const Observer& observer);

 private:
  std::ofstream file_;
  Stopwatch since_progress_;
};

/// A few lines on the job that writes `output`, from its log.
std::string describe_job(const fs::path& output);

}  // namespace tessera
