#include <CLI/CLI.hpp>

#include "commands.hpp"
#include "run/job_log.hpp"

namespace tessera::cli {

Action status_command(CLI::App& app) {
  const auto output = std::make_shared<std::string>();
  app.add_option("output", *output, "The job's output, as given to -o")->required();
  app.footer("Example:\n  tessera status restored.fits");
  return on_first_rank([output](const Reporter&) { fmt::print("{}", describe_job(*output)); });
}

}  // namespace tessera::cli
