#include "base/text.hpp"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <map>
#include <numeric>
#include <ranges>

#include "base/error.hpp"

namespace tessera {
namespace {

std::size_t edit_distance(std::string_view a, std::string_view b) {
  std::vector<std::size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : a) {
    std::size_t diagonal = row[0]++;
    for (std::size_t j = 1; j < row.size(); ++j) {
      const std::size_t replace = diagonal + (letter == b[j - 1] ? 0 : 1);
      diagonal = std::exchange(row[j], std::min({replace, row[j] + 1, row[j - 1] + 1}));
    }
  }
  return row.back();
}

}  // namespace

std::string_view trimmed(std::string_view text) {
  constexpr std::string_view blanks = " \t\r\n";
  const auto first = text.find_first_not_of(blanks);
  if (first == std::string_view::npos) return {};
  return text.substr(first, text.find_last_not_of(blanks) - first + 1);
}

std::optional<double> to_number(std::string_view text) {
  text = trimmed(text);
  if (text.starts_with('+')) text.remove_prefix(1);
  double value = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), value);
  if (error != std::errc() || end != text.end()) return std::nullopt;
  return value;
}

std::vector<std::string_view> split(std::string_view text, char separator) {
  std::vector<std::string_view> words;
  for (const auto word : std::views::split(text, separator)) {
    words.emplace_back(word.begin(), word.end());
  }
  return words;
}

std::optional<Formula> to_formula(std::string_view text) {
  const auto colon = text.find(':');
  Formula formula{.name = std::string(text.substr(0, colon)), .arguments = {}};
  if (colon == std::string_view::npos) return formula;
  for (const auto word : split(text.substr(colon + 1), ',')) {
    const auto number = to_number(word);
    if (!number || !std::isfinite(*number)) return std::nullopt;
    formula.arguments.push_back(*number);
  }
  return formula;
}

double parse_duration(std::string_view option, std::string_view text) {
  const std::map<char, double> units{{'s', 1}, {'m', 60}, {'h', 3600}, {'d', 86400}};
  double seconds = 0;
  std::string_view rest = text;
  do {
    const auto unit = rest.find_first_of("smhd");
    const double count = to_number(rest.substr(0, unit)).value_or(-1);
    require(unit != std::string_view::npos && count >= 0,
            "{} {}: write a time like 30s, 10m or 23h50m", option, text);
    seconds += count * units.at(rest[unit]);
    rest.remove_prefix(unit + 1);
  } while (!rest.empty());
  return seconds;
}

std::string format_duration(double seconds) {
  if (seconds < 59.5) return fmt::format("{:.{}f}s", seconds, seconds < 10 ? 1 : 0);
  const long whole = std::lround(seconds);
  if (whole < 3600) return fmt::format("{}m{:02}s", whole / 60, whole % 60);
  return fmt::format("{}h{:02}m", whole / 3600, whole / 60 % 60);
}

std::string format_bytes(double bytes) {
  if (bytes < 1e6) return fmt::format("{:.0f} kB", bytes / 1e3);
  return bytes < 1e9 ? fmt::format("{:.0f} MB", bytes / 1e6)
                     : fmt::format("{:.1f} GB", bytes / 1e9);
}

std::string suggestion(std::string_view typed, const std::vector<std::string>& known) {
  const auto distance = [&](const std::string& word) { return edit_distance(typed, word); };
  const auto nearest = std::ranges::min_element(known, {}, distance);
  if (nearest == known.end() || distance(*nearest) > std::max<std::size_t>(2, typed.size() / 3)) {
    return {};
  }
  return fmt::format("; did you mean {}?", *nearest);
}

}  // namespace tessera
