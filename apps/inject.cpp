#include <CLI/CLI.hpp>

#include "commands.hpp"
#include "restore_options.hpp"
#include "run/tools.hpp"

namespace tessera::cli {

Action inject_command(CLI::App& app) {
  const auto options = std::make_shared<Options>();
  const auto injection = std::make_shared<Injection>();
  app.add_option("input", options->input, "Your image")->required();
  app.add_option("-o,--output", options->output, "Its restoration, with the sources in it")
      ->required();
  app.add_option("--sources", injection->count, "How many point sources [25]")
      ->check(CLI::Range(1, 10'000));
  app.add_option("--flux", injection->flux,
                 "FAINTEST,BRIGHTEST [peaks of 5 to 500 times the noise]")
      ->delimiter(',')
      ->check(CLI::PositiveNumber);
  app.add_option("--radius", injection->radius, "Of the square in which flux is measured [3]")
      ->check(CLI::Range(0, 100));
  add_options(app, *options);
  app.footer(
      "Example:\n  mpirun tessera inject field.fits --psf psf.fits --region 0,0,512,512 -o "
      "check.h5");
  return [=](const Observer& observer) {
    return inject(MPI_COMM_WORLD, *options, *injection, observer) == Outcome::finished
               ? done
               : checkpointed;
  };
}

}  // namespace tessera::cli
