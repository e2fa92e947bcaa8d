#pragma once

#include <fmt/format.h>

#include "tessera/observer.hpp"

namespace tessera {

/// Speaks to an Observer, on the one rank that is to be heard.
class Reporter {
 public:
  Reporter() = default;
  Reporter(Observer observer, bool heard) : observer_(std::move(observer)), heard_(heard) {}

  template <class... Args>
  void say(fmt::format_string<Args...> text, Args&&... args) const {
    if (heard_ && observer_.message)
      observer_.message(fmt::format(text, std::forward<Args>(args)...));
  }
  void show(const Progress& progress) const {
    if (heard_ && observer_.progress) observer_.progress(progress);
  }
  bool should_stop() const { return observer_.should_stop && observer_.should_stop(); }

 private:
  Observer observer_;
  bool heard_ = false;
};

}  // namespace tessera
