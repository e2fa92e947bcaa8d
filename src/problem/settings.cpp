#include "problem/settings.hpp"

#include "base/error.hpp"
#include "base/files.hpp"
#include "base/text.hpp"

namespace tessera {
namespace {

template <class T>
Json value_of(const std::optional<T>& value) {
  return value ? Json(*value) : Json();
}
template <class T>
Json value_of(const std::vector<T>& values) {
  return values.empty() ? Json() : Json(values);
}
Json value_of(const std::string& text) { return text.empty() ? Json() : Json(text); }
Json value_of(bool flag) { return flag ? Json(true) : Json(); }
template <class T>
Json value_of(T number) {
  return number;
}

}  // namespace

void check_options(const Options& options) {
  visit_options(options, [](const OptionInfo& info, const auto& member) {
    for (const Json& value : value_of(member)) {
      if (!value.is_number()) continue;
      const double number = value;
      require(std::isfinite(number), "--{} {}: give a finite number", info.name, number);
      require(number >= info.least, "--{} {}: it must be at least {}", info.name, number,
              info.least);
      require(number <= info.most, "--{} {}: it must be at most {}", info.name, number, info.most);
    }
  });
  require(options.region.empty() || options.region.size() == 4, "--region takes X,Y,W,H");
  require(options.psf_grid.empty() || (options.psf_grid.size() == 2 && !options.psf.empty()),
          "--psf-grid takes COLS,ROWS, and needs --psf");
  const std::vector<bool> noises{!options.noise.empty(), !options.variance.empty(),
                                 !options.weight.empty(), options.gain.has_value()};
  require(std::ranges::count(noises, true) <= 1,
          "give only one of --noise, --variance, --weight and --gain");
  require(options.gain || (!options.read_noise && !options.sky),
          "--read-noise and --sky need --gain");
  require(options.reference.empty() || !options.no_calibration,
          "--reference has no use with --no-calibration");
  parse_duration("--checkpoint-every", options.checkpoint_every);
  if (!options.time_limit.empty()) parse_duration("--time-limit", options.time_limit);
}

std::vector<std::string> input_files(const Options& o) {
  std::vector<std::string> names{o.input,  o.mask,  o.noise, o.variance,
                                 o.weight, o.prior, o.rho,   o.regions};
  names.insert(names.end(), o.psf.begin(), o.psf.end());
  names.insert(names.end(), o.reference.begin(), o.reference.end());
  std::vector<std::string> files;
  for (const std::string& name : names) {
    if (std::error_code unusable; fs::exists(name, unusable)) files.push_back(fs::absolute(name));
  }
  return files;
}

Json settings_of(const Options& options, Role role) {
  Json settings = Json::object();
  visit_options(options, [&](const OptionInfo& info, const auto& member) {
    if (const Json value = value_of(member); info.role == role && !value.is_null())
      settings[info.name] = value;
  });
  return settings;
}

std::string to_toml(const Options& options) {
  Json settings{{"input", options.input}};
  for (const Role role : {Role::model, Role::content, Role::free})
    settings.update(settings_of(options, role));
  // JSON's strings, numbers and arrays are also TOML's.
  std::string text;
  for (const auto& [name, value] : settings.items())
    text += fmt::format("{} = {}\n", name, to_text(value));
  return text;
}

}  // namespace tessera
