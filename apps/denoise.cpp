#include <CLI/CLI.hpp>

#include "commands.hpp"
#include "restore_options.hpp"
#include "run/tools.hpp"

namespace tessera::cli {

Action denoise_command(CLI::App& app) {
  const auto options = std::make_shared<Options>(Options{.precision = "float32"});
  app.add_option("input", options->input, "A noisy image")->required();
  app.add_option("-o,--output", options->output, "The denoised image")->required();
  app.add_option("--noise", options->noise, "The deviation of its noise")->required();
  app.add_option("--prior", options->prior,
                 "builtin or a model's path; other models take 0 to 1 as their range [builtin]");
  app.add_option("--precision", options->precision, "auto, float32, bfloat16 or float16 [float32]");
  app.add_option("--tile", options->tile, "The longest side of a tile [1024]");
  add_options(app, *options, {"hdu", "dataset", "plane", "bands", "threads", "device"});
  app.footer(
      "Example:\n  tessera denoise noisy.npy --noise 0.1 --prior drunet_gray.pth -o clean.h5");
  return [options](const Observer& observer) {
    const Machine machine(MPI_COMM_WORLD, static_cast<int>(options->threads.value_or(0)),
                          options->device);
    denoise(machine, *options, Reporter(observer, machine.comm().is_root()));
    return done;
  };
}

}  // namespace tessera::cli
