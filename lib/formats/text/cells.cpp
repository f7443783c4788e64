#include "formats/text/cells.hpp"

#include <algorithm>

#include "core/strings.hpp"
#include "formats/text/numbers.hpp"

namespace dist::formats {
namespace {

constexpr std::string_view no_break_space = "\xC2\xA0";
constexpr std::string_view minus_sign = "\xE2\x88\x92";

bool is_space(char c) { return c == ' ' || c == '\t'; }
bool is_digit(char c) { return '0' <= c && c <= '9'; }

std::string_view without_padding(std::string_view text) {
  while (!text.empty() && (is_space(text.front()) || text.starts_with(no_break_space))) {
    text.remove_prefix(is_space(text.front()) ? 1 : no_break_space.size());
  }
  while (!text.empty() && (is_space(text.back()) || text.ends_with(no_break_space))) {
    text.remove_suffix(is_space(text.back()) ? 1 : no_break_space.size());
  }
  return text;
}

}  // namespace

bool CellSplitter::split(std::string_view line) {
  cells_.clear();
  unquoted_.clear();
  unquoted_.reserve(line.size());  // cells point into it, so it must not move
  while (true) {
    const auto length = std::find(line.begin(), line.end(), separator_) - line.begin();
    const std::string_view cell = without_padding(line.substr(0, length));
    if (cell.starts_with('"')) {
      line.remove_prefix(cell.data() - line.data() + 1);
      if (!take_quoted_cell(line)) return false;
    } else {
      cells_.push_back(cell);
      line.remove_prefix(length);
    }
    if (line.empty()) return true;
    line.remove_prefix(1);
  }
}

// `rest` starts after the opening quote, and is left at the separator that ends the cell.
bool CellSplitter::take_quoted_cell(std::string_view& rest) {
  const std::size_t start = unquoted_.size();
  while (true) {
    const std::size_t quote = rest.find('"');
    if (quote == std::string_view::npos) return false;
    const bool doubled = rest.substr(quote + 1).starts_with('"');
    unquoted_.append(rest.substr(0, quote + doubled));
    rest.remove_prefix(quote + 1 + doubled);
    if (!doubled) break;
  }
  cells_.push_back(without_padding(std::string_view(unquoted_).substr(start)));
  const std::string_view after = rest.substr(0, rest.find(separator_));
  rest.remove_prefix(after.size());
  return without_padding(after).empty();
}

std::size_t CellSplitter::width() const {
  std::size_t count = cells_.size();
  while (count > 0 && cells_[count - 1].empty()) --count;
  return count;
}

std::optional<double> parse_cell_number(std::string_view cell) {
  if (const std::optional<double> value = parse_number(cell)) return value;
  std::string plain(cell);
  if (plain.starts_with(minus_sign)) plain.replace(0, minus_sign.size(), "-");
  std::ranges::replace(plain, ',', '.');
  return parse_number(plain);
}

std::optional<bool> truth_of(std::string_view cell) {
  if (cell.empty() || cell.front() <= '9') return std::nullopt;
  const std::string word = lowercase(cell);
  return word == "true" || word == "false" ? std::optional{word == "true"} : std::nullopt;
}

bool may_group_thousands(std::string_view number) {
  if (number.size() < 5) return false;
  const std::size_t mark = number.size() - 4;
  if (number[mark] != ',' && number[mark] != '.') return false;
  const std::size_t first = number.find_first_of("0123456789");
  return first < mark && mark - first <= 3 && number[first] != '0' &&
         std::ranges::all_of(number.substr(mark + 1), is_digit);
}

void append_text_cell(std::string& line, std::string_view text) {
  const bool needs_quotes =
      text.starts_with('#') || text.find_first_of(",;\t\"\n\r") != std::string_view::npos;
  if (needs_quotes) line += '"';
  if (text.find_first_of("=+-@\t\r") == 0 && !std::isfinite(parse_number(text).value_or(NAN))) {
    line += '\'';
  }
  for (const char c : text) line.append(c == '"' ? 2 : 1, c);
  if (needs_quotes) line += '"';
}

}  // namespace dist::formats
