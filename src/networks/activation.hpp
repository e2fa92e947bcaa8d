#pragma once

#include <cstdint>

namespace tessera {

enum class Activation : std::uint8_t { none, relu, silu };

}  // namespace tessera
