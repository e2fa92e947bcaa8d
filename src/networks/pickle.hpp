#pragma once

#include <string_view>

#include "base/json.hpp"

namespace tessera {

/// Reads a Python pickle of protocol 2 as plain data, and calls nothing. Tuples become arrays, a
/// name becomes its string, and a call becomes {"call": name, "arguments": [...]}.
Json parse_pickle(std::string_view bytes);

}  // namespace tessera
