#include <CLI/CLI.hpp>

#include "commands.hpp"
#include "run/result_file.hpp"
#include "run/tools.hpp"

namespace tessera::cli {

Action report_command(CLI::App& app) {
  const auto result = std::make_shared<std::string>();
  const auto page = std::make_shared<std::string>();
  app.add_option("result", *result, "The output of tessera restore")->required();
  app.add_option("-o,--output", *page, "The page [beside the result, as .html]");
  app.footer("Example:\n  tessera report restored.fits -o restored.html");
  return on_first_rank([=](const Reporter& reporter) {
    const fs::path path = page->empty() ? companion(*result, "html") : fs::path(*page);
    const FileLock claim(path);
    write_report(*result, path);
    reporter.say("Wrote {}", path.string());
  });
}

}  // namespace tessera::cli
