#include <CLI/CLI.hpp>

#include "commands.hpp"
#include "training/trainer.hpp"

namespace tessera::cli {

Action train_command(CLI::App& app) {
  struct Arguments : TrainingOptions {
    int threads = 0;
    std::string device = "auto";
  };
  const auto o = std::make_shared<Arguments>();
  app.add_option("images", o->images, "Clean images, or folders of them")->required();
  app.add_option("-o,--output", o->output, "The model to write, as safetensors")->required();
  app.add_option("--validation", o->validation,
                 "Images to validate and calibrate on [every eighth]");
  app.add_option("--from", o->from, "A model to fine-tune: builtin or a path [random weights]");
  app.add_option("--channels", o->channels, "1 or 3 [1]")->check(CLI::IsMember({1, 3}));
  auto* duration = app.add_option("--duration", o->duration, "How long to train [30m]");
  app.add_option("--steps", o->steps, "Or how many steps")
      ->check(CLI::PositiveNumber)
      ->excludes(duration);
  app.add_option("--batch", o->batch, "Patches in a step, for each rank [16; 64 on a GPU]")
      ->check(CLI::Range(1, 1024));
  app.add_option("--patch", o->patch, "Their side [64; 128 on a GPU]")->check(CLI::Range(32, 512));
  app.add_option("--learning-rate", o->learning_rate, "Its peak [0.002; 0.0003 with --from]")
      ->check(CLI::PositiveNumber);
  app.add_option("--synthetic", o->synthetic_share,
                 "The share of synthetic scenes [0.35; 0 with --from]")
      ->check(CLI::Range(0.0, 1.0));
  app.add_option("--checkpoint-every", o->checkpoint_every, "Also how often to validate [2m]");
  app.add_option("--seed", o->seed, "[0]");
  app.add_option("--threads", o->threads, "For each rank [its share of the node]")
      ->check(CLI::Range(1, 4096));
  app.add_option("--device", o->device, "auto, cpu, cuda or cuda:N [auto]");
  app.add_option("--precision", o->precision, "auto, float32 or bfloat16 [auto]")
      ->check(CLI::IsMember({"auto", "float32", "bfloat16"}));
  app.footer(
      "Example:\n  mpirun -n 4 tessera train my_images --from builtin --duration 10m -o "
      "mine.safetensors");
  return [o](const Observer& observer) {
    const Machine machine(MPI_COMM_WORLD, o->threads, o->device);
    return train(machine, *o, Reporter(observer, machine.comm().is_root())) ? done : checkpointed;
  };
}

}  // namespace tessera::cli
