#include <CLI/CLI.hpp>

#include "commands.hpp"
#include "restore_options.hpp"
#include "run/tools.hpp"

namespace tessera::cli {

Action simulate_command(CLI::App& app) {
  const auto s = std::make_shared<Simulation>();
  auto* input = app.add_option("input", s->options.input, "A clean image [a synthetic scene]");
  app.add_option("-o,--output", s->options.output, "The degraded image")->required();
  app.add_option("--truth", s->truth, "Also write the clean one");
  app.add_option("--scene", s->scene, "cascade, leaves, stars or cells [cascade]")->excludes(input);
  app.add_option("--size", s->size, "WIDTHxHEIGHT of the scene [512x512]")->excludes(input);
  app.add_option("--scale", s->scale, "Multiply the clean image by this [1]");
  app.add_option("--offset", s->offset, "Then add this [0]");
  app.add_option("--noise", s->options.noise, "The deviation of Gaussian noise [0]");
  app.add_option("--lost", s->lost, "The share of pixels to lose [0]")->check(CLI::Range(0.0, 1.0));
  app.add_flag("--integer", s->integer, "Round to 16-bit whole numbers");
  add_options(app, s->options,
              {"hdu", "dataset", "plane", "bands", "psf", "psf-grid", "upsample", "gain",
               "read-noise", "saturation", "seed", "threads"});
  app.footer(
      "Example:\n  mpirun tessera simulate --scene stars --size 4096x4096 --psf moffat:3,3 --noise "
      "1 -o sky.h5 --truth stars.h5");
  return [s](const Observer& observer) {
    const Machine machine(MPI_COMM_WORLD, static_cast<int>(s->options.threads.value_or(0)), "cpu");
    simulate(machine, *s, Reporter(observer, machine.comm().is_root()));
    return done;
  };
}

}  // namespace tessera::cli
