#pragma once

#include <nlohmann/json.hpp>
#include <string>

namespace tessera {

using Json = nlohmann::json;

/// File names and headers need not be valid UTF-8, and must not make a finished run fail.
inline std::string to_text(const Json& json, int indent = -1) {
  return json.dump(indent, ' ', false, Json::error_handler_t::replace);
}

}  // namespace tessera
