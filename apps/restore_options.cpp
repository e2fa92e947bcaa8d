#include "restore_options.hpp"

#include <CLI/CLI.hpp>

#include "problem/settings.hpp"

namespace tessera::cli {

void add_options(CLI::App& app, Options& options, const std::set<std::string>& only) {
  visit_options(options, [&]<class Value>(const OptionInfo& info, Value& member) {
    if (!only.empty() && !only.contains(info.name)) return;
    const std::string name = std::string("--") + info.name;
    CLI::Option* option = nullptr;
    if constexpr (std::is_same_v<Value, bool>) {
      option = app.add_flag(name, member, info.help);
    } else {
      option = app.add_option(name, member, info.help)->option_text(info.value);
      // A list must not swallow the input that follows it.
      if (std::is_same_v<Value, std::vector<std::int64_t>>)
        option->delimiter(',')->allow_extra_args(false);
      if (name == "--psf") option->allow_extra_args(false);
      if (option->get_expected_max() == 1) option->take_last();
    }
    option->group(only.empty() ? info.group : "OPTIONS");
  });
}

}  // namespace tessera::cli
