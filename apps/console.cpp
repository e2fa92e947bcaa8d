#include <fmt/format.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <filesystem>
#include <memory>
#include <utility>

#include "base/numbers.hpp"
#include "base/text.hpp"
#include "commands.hpp"

namespace tessera::cli {
namespace {

std::atomic<bool> signalled = false;  // NOLINT(cppcoreguidelines-avoid-non-const-global-variables)

/// mpirun gives its ranks a pipe for standard error, but a terminal for standard output whatever
/// its own is. So under it, the launcher's own standard error is what counts.
bool on_a_terminal() {
  std::error_code unreadable;
  const std::string launchers =
      std::filesystem::read_symlink(fmt::format("/proc/{}/fd/2", getppid()), unreadable);
  const bool launched = std::getenv("OMPI_COMM_WORLD_SIZE") != nullptr;
  return launched ? launchers.starts_with("/dev/pts/") : isatty(STDERR_FILENO) != 0;
}

class Console {
 public:
  void message(const std::string& text) {
    fmt::print(stderr, "{}{}\n", std::exchange(bar_shown_, false) ? "\r\33[K" : "", text);
  }

  void progress(const Progress& progress) {
    const bool finished = progress.done >= 1;
    // A log gets a line every so often, less often as the job grows old.
    const double pause = terminal_ ? 0.2 : std::clamp(age_.seconds() / 10, 5.0, 600.0);
    if (!finished && since_shown_.seconds() < pause) return;
    since_shown_ = {};
    const std::string text = fmt::format(
        "{:3.0f} %{}", std::floor(100 * progress.done),
        finished ? "" : fmt::format(", {} left", format_duration(progress.seconds_left)));
    if (!terminal_) return message(fmt::format("{}: {}", progress.stage, text));
    constexpr int width = 30;
    const std::string filled(static_cast<std::size_t>(width * progress.done), '#');
    fmt::print(stderr, "\r\33[K{} [{:-<{}}] {}{}", progress.stage, filled, width, text,
               finished ? "\n" : "");
    bar_shown_ = !finished;
  }

 private:
  bool terminal_ = on_a_terminal();
  bool bar_shown_ = false;
  Stopwatch age_;
  Stopwatch since_shown_;
};

}  // namespace

Observer console() {
  struct sigaction on_signal{};
  on_signal.sa_handler = [](int) { signalled = true; };
  on_signal.sa_flags = SA_RESTART;
  sigaction(SIGUSR1, &on_signal, nullptr);
  const auto screen = std::make_shared<Console>();
  return {.message = [screen](const std::string& text) { screen->message(text); },
          .progress = [screen](const Progress& progress) { screen->progress(progress); },
          .should_stop = [] { return signalled.load(); }};
}

}  // namespace tessera::cli
