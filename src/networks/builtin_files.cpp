#include <cstddef>
#include <string_view>

#define EMBED(name)                                                         \
  asm(".pushsection .rodata\n"                                              \
      "tessera_" #name ": .incbin \"" MODELS "/" #name                      \
      ".safetensors\"\n"                                                    \
      "1: .balign 8\n"                                                      \
      "tessera_" #name "_size: .quad 1b - tessera_" #name "\n.popsection"); \
  extern "C" [[gnu::visibility("hidden")]] const char tessera_##name[];     \
  extern "C" [[gnu::visibility("hidden")]] const std::size_t tessera_##name##_size;

EMBED(grey)
EMBED(colour)
EMBED(errors)
EMBED(colour_errors)

namespace tessera {

// NOLINTNEXTLINE(misc-use-internal-linkage): declared in weights.hpp, which would bring in ATen.
std::string_view builtin_file(bool colour) {
  return colour ? std::string_view(tessera_colour, tessera_colour_size)
                : std::string_view(tessera_grey, tessera_grey_size);
}

// NOLINTNEXTLINE(misc-use-internal-linkage): likewise.
std::string_view error_network_file(bool colour) {
  return colour ? std::string_view(tessera_colour_errors, tessera_colour_errors_size)
                : std::string_view(tessera_errors, tessera_errors_size);
}

}  // namespace tessera
