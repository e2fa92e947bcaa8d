// A libFuzzer target for the parsers that are written here. The first byte picks one.

#include "io/formats.hpp"
#include "networks/pickle.hpp"
#include "networks/weights.hpp"

extern "C" int LLVMFuzzerTestOneInput(const char* data, std::size_t size) {
  if (size == 0) return 0;
  const std::string_view bytes(data + 1, size - 1);
  try {
    switch (data[0] & 3) {
      case 0:
        tessera::Axes(tessera::parse_npy_header(bytes).shape);
        break;  // NOLINT(bugprone-unused-raii)
      case 1: tessera::parse_table(bytes); break;
      case 2: tessera::parse_safetensors(bytes); break;
      default: tessera::parse_pickle(bytes);
    }
  } catch (const std::exception&) {
    return 0;  // A refusal is fine. A crash, a hang or a huge allocation is not.
  }
  return 0;
}
