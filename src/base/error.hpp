#pragma once

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <exception>
#include <string>
#include <utility>

#include "tessera/error.hpp"

namespace tessera {

/// Rejects the user's input. Call it on every rank, or inside Comm::agree.
template <class... Args>
[[noreturn]] void refuse(fmt::format_string<Args...> message, Args&&... args) {
  throw InputError(fmt::format(message, std::forward<Args>(args)...));
}

template <class... Args>
void require(bool condition, fmt::format_string<Args...> message, Args&&... args) {
  if (!condition) refuse(message, std::forward<Args>(args)...);
}

/// Reports a fault that is not the input's. Call it on every rank, or inside Comm::agree.
template <class... Args>
[[noreturn]] void fail(fmt::format_string<Args...> message, Args&&... args) {
  throw Error(fmt::format(message, std::forward<Args>(args)...));
}

/// The first line of the message: LibTorch appends a stack trace.
inline std::string headline(const std::exception& error) {
  const std::string text = error.what();
  return text.substr(0, text.find('\n'));
}

/// Runs `read`, and turns whatever it throws into an InputError that names the file.
template <class Read>
auto reading(const std::string& name, Read&& read) {
  try {
    return std::forward<Read>(read)();
  } catch (const std::exception& error) {
    refuse("{}: {}", name, headline(error));
  }
}

}  // namespace tessera
