#include <CLI/CLI.hpp>

#include "commands.hpp"
#include "run/export.hpp"

namespace tessera::cli {

Action export_command(CLI::App& app) {
  const auto result = std::make_shared<std::string>();
  const auto output = std::make_shared<std::string>();
  app.add_option("result", *result, "The output of tessera restore")->required();
  app.add_option("-o,--output", *output,
                 "A .fits, .tif, .npy or .png file, or .toml for the settings")
      ->required();
  app.footer(
      "Examples:\n  tessera export restored.h5 -o restored.fits\n  tessera export restored.h5 -o "
      "settings.toml");
  return on_first_rank([=](const Reporter& reporter) {
    const FileLock claim(*output);
    export_result(*result, *output, reporter);
    reporter.say("Wrote {}", *output);
  });
}

}  // namespace tessera::cli
