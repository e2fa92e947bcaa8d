#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace tessera {

/// The whole of `text`, blanks aside, as a number.
std::optional<double> to_number(std::string_view text);
std::string_view trimmed(std::string_view text);
std::vector<std::string_view> split(std::string_view text, char separator);

/// An option's value of the form NAME or NAME:A,B,...
struct Formula {
  std::string name;
  std::vector<double> arguments;
};
std::optional<Formula> to_formula(std::string_view text);

/// Seconds from text like "2s", "10m" or "23h50m".
double parse_duration(std::string_view option, std::string_view text);
std::string format_duration(double seconds);
std::string format_bytes(double bytes);

/// "; did you mean X?" for the nearest of `known`, or nothing if none is near.
std::string suggestion(std::string_view typed, const std::vector<std::string>& known);

}  // namespace tessera
