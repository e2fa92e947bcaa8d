#include <cpl_conv.h>
#include <cpl_string.h>

#include <algorithm>
#include <array>

#include "base/error.hpp"
#include "base/text.hpp"
#include "io/formats.hpp"

namespace tessera {
namespace {

constexpr std::size_t largest_table = std::size_t{128} << 20;

/// Spreadsheets save "Unicode text" as UTF-16, and start either encoding with a mark.
std::string to_utf8(std::string_view file) {
  if (file.starts_with("\xEF\xBB\xBF")) file.remove_prefix(3);
  const bool little = file.starts_with("\xFF\xFE");
  if (!little && !file.starts_with("\xFE\xFF")) return std::string(file);
  std::string text;
  for (std::size_t at = 2; at + 1 < file.size(); at += 2) {
    text += file[little ? at + 1 : at] == 0 ? file[little ? at : at + 1] : '?';
  }
  return text;
}

/// A spreadsheet's errors, such as #DIV/0!, also start with the mark.
std::string_view without_comment(std::string_view line) {
  line = line.substr(0, line.find('\r'));
  const auto mark = line.find('#');
  if (mark == std::string_view::npos) return line;
  const auto is_here = [&](const char* error) { return line.substr(mark).starts_with(error); };
  const bool is_error = std::ranges::any_of(
      std::array{"#DIV/0!", "#N/A", "#NAME?", "#NUM!", "#REF!", "#VALUE!"}, is_here);
  return is_error ? line : line.substr(0, mark);
}

/// With semicolons or tabs between cells, a comma is a decimal mark.
std::vector<std::string> cells_of(std::string line, bool decimal_commas) {
  if (decimal_commas) std::ranges::replace(line, ',', '.');
  const bool delimited = line.find_first_of(",;\t") != std::string::npos;
  const CPLStringList cells(CSLTokenizeString2(line.c_str(), delimited ? ",;\t" : " ",
                                               CSLT_HONOURSTRINGS | CSLT_STRIPLEADSPACES |
                                                   CSLT_STRIPENDSPACES |
                                                   (delimited ? CSLT_ALLOWEMPTYTOKENS : 0)));
  std::vector<std::string> words(cells.begin(), cells.end());
  while (!words.empty() && words.back().empty()) words.pop_back();
  return words;
}

}  // namespace

Tensor parse_table(std::string_view file) {
  require(file.size() <= largest_table, "a text table may have at most 128 MB; save it as .npy");
  std::string text = to_utf8(file);
  if (text.find('\n') == std::string::npos) std::ranges::replace(text, '\r', '\n');

  std::vector<float> values;
  Index columns = 0;
  Index line_number = 0;
  for (std::string_view line : split(text, '\n')) {
    ++line_number;
    line = without_comment(line);
    const bool decimal_commas = trimmed(line).find_first_of(";\t") != std::string_view::npos;
    const auto cells = cells_of(std::string(line), decimal_commas);
    const auto is_number = [](const std::string& cell) { return to_number(cell).has_value(); };
    const bool heading = values.empty() && std::ranges::none_of(cells, is_number);
    if (cells.empty() || heading) continue;
    for (const std::string& cell : cells) {
      require(is_number(cell), "line {}: \"{:.40}\" is not a number; keep only the table's numbers",
              line_number, cell);
      values.push_back(static_cast<float>(to_number(cell).value_or(0)));
    }
    if (columns == 0) columns = std::ssize(cells);
    require(std::ssize(cells) == columns, "line {} has {} numbers, and the lines before it have {}",
            line_number, cells.size(), columns);
  }
  require(columns > 0, "the file has no numbers");
  const Tensor table = at::tensor(values).view({1, -1, columns});
  require(columns < 3 || !table[0][0].equal(at::arange(columns, at::kFloat)),
          "the first row counts 0, 1, 2, ... and looks like column labels; remove it");
  return table;
}

}  // namespace tessera
