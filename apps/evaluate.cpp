#include <CLI/CLI.hpp>

#include "commands.hpp"
#include "run/tools.hpp"

namespace tessera::cli {

Action evaluate_command(CLI::App& app) {
  struct Arguments {
    std::string result, truth;
    std::optional<double> peak;
  };
  const auto a = std::make_shared<Arguments>();
  app.add_option("result", a->result, "A result, or any image")->required();
  app.add_option("truth,--truth", a->truth, "The true image")->required();
  app.add_option("--peak", a->peak, "The range for PSNR and SSIM [1, 255, or the truth's own]")
      ->check(CLI::PositiveNumber);
  app.footer("Example:\n  tessera evaluate restored.h5 truth.npy");
  return on_first_rank([a](const Reporter&) {
    fmt::print("{}\n", to_text(evaluate(a->result, a->truth, a->peak), 2));
  });
}

}  // namespace tessera::cli
