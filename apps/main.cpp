#include <mpi.h>

#include <CLI/CLI.hpp>
#include <csignal>
#include <map>

#include "base/error.hpp"
#include "base/text.hpp"
#include "commands.hpp"
#include "parallel/comm.hpp"

namespace tessera::cli {
namespace {

using Actions = std::map<const CLI::App*, Action>;

Actions declare_commands(CLI::App& app) {
  Actions actions;
  const auto add = [&](const char* name, const char* purpose, Action (*declare)(CLI::App&)) {
    CLI::App* command = app.add_subcommand(name, purpose);
    actions[command] = declare(*command);
  };
  add("restore", "Restore an image, with an interval for every pixel", restore_command);
  add("denoise", "Call a prior once, to check it", denoise_command);
  add("simulate", "Degrade an image, or draw a synthetic scene", simulate_command);
  add("evaluate", "Compare a result with the truth", evaluate_command);
  add("inject", "Add known sources to an image, and see what comes back", inject_command);
  add("status", "Show how a job is doing", status_command);
  add("report", "Show a result on one HTML page", report_command);
  add("export", "Write a result in another format", export_command);
  add("train", "Train or fine-tune a prior", train_command);
  return actions;
}

/// The subcommands or long options that may follow `app`.
std::vector<std::string> words_after(const CLI::App& app) {
  std::vector<std::string> words;
  for (const CLI::App* command : app.get_subcommands({})) words.push_back(command->get_name());
  for (const CLI::Option* option : app.get_options()) {
    if (option->get_group().empty()) continue;
    for (const std::string& name : option->get_lnames()) words.push_back("--" + name);
  }
  return words;
}

const CLI::App& chosen(const CLI::App& app) {
  return app.get_subcommands().empty() ? app : *app.get_subcommands().front();
}

/// A misspelt word causes other errors too, so it is looked for first.
std::string explain(const CLI::App& app, const CLI::ParseError& error) {
  const CLI::App& command = chosen(app);
  if (const auto unknown = app.remaining(true); !unknown.empty()) {
    const std::string word = unknown.front().substr(0, unknown.front().find('='));
    return fmt::format("{} is not known{}", word, suggestion(word, words_after(command)));
  }
  constexpr std::string_view unknown_key = "INI was not able to parse ";
  if (const std::string text = error.what(); text.starts_with(unknown_key)) {
    const std::string key = text.substr(text.find_last_of(" .") + 1);
    return fmt::format("--config: the key {} is not known{}", key,
                       suggestion("--" + key, words_after(command)));
  }
  return fmt::format("{}; see tessera {}--help", error.what(),
                     &command == &app ? "" : command.get_name() + " ");
}

void print_completion(const CLI::App& app) {
  fmt::print(
      "_tessera() {{\n  local words='{}'\n  ((COMP_CWORD > 1)) && case ${{COMP_WORDS[1]}} in\n",
      fmt::join(words_after(app), " "));
  for (const CLI::App* command : app.get_subcommands({})) {
    fmt::print("    {}) words='{}' ;;\n", command->get_name(),
               fmt::join(words_after(*command), " "));
  }
  fmt::print(
      "  esac\n  [[ $COMP_CWORD == 1 || $2 == -* ]] && COMPREPLY=($(compgen -W \"$words\" -- "
      "\"$2\"))\n}}\n"
      "complete -o default -F _tessera tessera\n");
}

Status run_under_mpi(const Action& action) {
  const Observer observer = console();
  std::signal(SIGXFSZ, SIG_IGN);  // A file past its quota is then a write error, with a message.
  int provided = 0;
  int rank = 0;
  MPI_Init_thread(nullptr, nullptr, MPI_THREAD_SERIALIZED, &provided);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  Status status = done;
  try {
    status = action(observer);
  } catch (const Error& error) {
    if (rank == 0) observer.message(fmt::format("tessera: error: {}", error.what()));
    status = dynamic_cast<const InputError*>(&error) != nullptr ? bad_input : failed;
  } catch (const std::exception& error) {
    // The other ranks know nothing of this one, and would wait for ever.
    observer.message(fmt::format("tessera: error on rank {}: {}", rank, headline(error)));
    MPI_Abort(MPI_COMM_WORLD, failed);
  }
  MPI_Finalize();
  return status;
}

int run(int argc, char** argv) {
  CLI::App app("Restores huge images, and says how sure it is of every pixel.", "tessera");
  app.set_version_flag("--version", "tessera " TESSERA_VERSION);
  app.add_flag_callback(
         "--completion",
         [&] {
           print_completion(app);
           throw CLI::Success();
         },
         "Print completions for bash: eval \"$(tessera --completion)\"")
      ->trigger_on_parse();
  app.require_subcommand(1);
  app.get_formatter()->footer_paragraph_width(200);  // An example must stay one line.
  const Actions actions = declare_commands(app);
  try {
    app.parse(argc, argv);
  } catch (const CLI::Success& request) {
    return app.exit(request);
  } catch (const CLI::ParseError& error) {
    // Through MPI, so that it is printed once.
    return run_under_mpi([&](const Observer&) -> Status { throw InputError(explain(app, error)); });
  }
  return run_under_mpi(actions.at(&chosen(app)));
}

}  // namespace

Action on_first_rank(std::function<void(const Reporter&)> work) {
  return [work = std::move(work)](const Observer& observer) {
    Comm(MPI_COMM_WORLD).on_root([&] { work(Reporter(observer, true)); });
    return done;
  };
}

}  // namespace tessera::cli

// NOLINTNEXTLINE(bugprone-exception-escape): only declaring options or printing can throw.
int main(int argc, char** argv) { return tessera::cli::run(argc, argv); }
