#include "formats/text/cells.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "base/strings.hpp"
#include "formats/text/numbers.hpp"
#include "formats/text/unicode.hpp"

namespace dist::formats {
namespace {

constexpr std::string_view no_break_space = "\xC2\xA0";
constexpr std::string_view minus_sign = "\xE2\x88\x92";

bool is_space(char c) { return c == ' ' || c == '\t'; }
bool is_digit(char c) { return '0' <= c && c <= '9'; }

std::string_view strip_padding(std::string_view text) {
  while (!text.empty() && (is_space(text.front()) || text.starts_with(no_break_space))) {
    text.remove_prefix(is_space(text.front()) ? 1 : no_break_space.size());
  }
  while (!text.empty() && (is_space(text.back()) || text.ends_with(no_break_space))) {
    text.remove_suffix(is_space(text.back()) ? 1 : no_break_space.size());
  }
  return text;
}

// Most cells have none, which their two ends show.
std::string_view without_padding(std::string_view text) {
  const auto is_visible = [](unsigned char c) { return ' ' < c && c < 0x80; };
  return text.empty() || (is_visible(text.front()) && is_visible(text.back()))
             ? text
             : strip_padding(text);
}

// Identifiers such as the hash 529e7136, or one of 20 digits, have the same double as other ones.
bool is_lost_in_rounding(std::string_view label, double number) {
  constexpr double largest_exact_integer = 0x1p53;
  if (std::abs(number) < largest_exact_integer) return false;
  const bool is_integer = label.find_first_not_of("-0123456789") == label.npos;
  return std::isinf(number) || (is_integer && fmt::format("{:.0f}", number) != label);
}

}  // namespace

Quotes CellSplitter::split(std::string_view line) {
  Quotes quotes = Quotes::closed;
  cells_.clear();
  unquoted_.clear();
  unquoted_.reserve(line.size());  // cells point into it, so it must not move
  while (true) {
    if (separator_ == ' ') line = without_padding(line);
    const std::size_t length = cell_length(line);
    const std::string_view cell = without_padding(line.substr(0, length));
    if (cell.starts_with('"')) {
      line.remove_prefix(cell.data() - line.data() + 1);
      const Quotes found = take_quoted_cell(line);
      if (found == Quotes::open) return found;
      if (found == Quotes::stray) quotes = found;
    } else {
      cells_.push_back(cell);
      line.remove_prefix(length);
    }
    if (line.empty()) return quotes;
    line.remove_prefix(1);
  }
}

inline std::size_t CellSplitter::cell_length(std::string_view rest) const {
  return (separator_ == ' ' ? std::ranges::find_if(rest, is_space)
                            : std::ranges::find(rest, separator_)) -
         rest.begin();
}

// `rest` starts after the opening quote, and is left at the separator that ends the cell.
Quotes CellSplitter::take_quoted_cell(std::string_view& rest) {
  const std::size_t start = unquoted_.size();
  while (true) {
    const std::size_t quote = rest.find('"');
    if (quote == std::string_view::npos) return Quotes::open;
    const bool doubled = rest.substr(quote + 1).starts_with('"');
    unquoted_.append(rest.substr(0, quote + doubled));
    rest.remove_prefix(quote + 1 + doubled);
    if (!doubled) break;
  }
  cells_.push_back(without_padding(std::string_view(unquoted_).substr(start)));
  const std::string_view after = rest.substr(0, cell_length(rest));
  rest.remove_prefix(after.size());
  return without_padding(after).empty() ? Quotes::closed : Quotes::stray;
}

std::size_t CellSplitter::width() const {
  std::size_t count = cells_.size();
  while (count > 0 && cells_[count - 1].empty()) --count;
  return count;
}

std::optional<double> parse_cell_number(std::string_view cell) {
  if (const std::optional<double> value = parse_number(cell)) return value;
  if (cell.find(',') == cell.npos && !cell.starts_with(minus_sign)) return std::nullopt;
  std::string plain(cell);
  if (plain.starts_with(minus_sign)) plain.replace(0, minus_sign.size(), "-");
  std::ranges::replace(plain, ',', '.');
  return parse_number(plain);
}

std::optional<double> parse_grouped_number(std::string_view cell, char decimal) {
  const char group = decimal == ',' ? '.' : ',';
  std::string plain(cell);
  // From the right, so that each mark must have three digits after it.
  for (std::size_t end = std::min(plain.find(decimal), plain.size());
       end > 4 && plain[end - 4] == group && may_group_thousands("1" + plain.substr(end - 4, 4));
       end -= 4) {
    plain.erase(end - 4, 1);
  }
  const std::size_t first = cell.find_first_of("0123456789");
  const std::size_t mark = cell.find(group);
  const bool starts_well =
      mark == cell.npos || (first < mark && mark - first <= 3 && cell[first] != '0');
  return starts_well && plain.find(group) == plain.npos ? parse_cell_number(plain) : std::nullopt;
}

bool is_missing(std::string_view cell) {
  using namespace std::string_view_literals;
  static constexpr std::array marks{""sv,    "NA"sv,   "N/A"sv,  "n/a"sv, "NaN"sv,  "nan"sv,
                                    "NAN"sv, "null"sv, "NULL"sv, "?"sv,   "#N/A"sv, "<NA>"sv};
  if (cell.size() > 4 || (!cell.empty() && is_digit(cell[0]))) return false;
  return std::ranges::find(marks, cell) != marks.end();
}

bool is_marked(std::string_view cell, const std::vector<std::string>& marks) {
  return std::ranges::any_of(marks, [&](const std::string& mark) {
    if (cell == mark || mark.empty() || !is_digit(mark.back())) return cell == mark;
    const std::optional<double> number = parse_cell_number(mark);
    return number && number == parse_cell_number(cell);
  });
}

bool may_mark_gap(std::string_view cell) {
  constexpr std::array marks{"na", "n.a.", "null",   "none",   "missing", "unknown",
                             "-",  "--",   "\u2013", "\u2014", "."};
  return cell.size() <= 7 && (is_missing(cell) || std::ranges::count(marks, lowercase(cell)) > 0);
}

bool is_value(std::string_view cell) { return parse_cell_number(cell) || truth_of(cell); }

std::string folded_name(std::string_view name, bool keep_points) {
  std::string key = case_folded(name);
  std::erase_if(key, [&](char c) {
    return c == ' ' || c == '_' || c == '-' || c == '#' || (c == '.' && !keep_points);
  });
  return key;
}

std::string outline_of(std::string_view label) {
  std::string outline;
  const std::optional<double> number = parse_cell_number(label);
  if (number && !is_lost_in_rounding(label, *number)) {
    append_number(outline, *number + 0.0);
    return outline;
  }
  outline = case_folded(label);
  std::ranges::replace(outline, '_', ' ');
  if (outline.ends_with('.')) outline.pop_back();
  return outline;
}

std::optional<bool> truth_of(std::string_view cell) {
  if (cell.size() < 4 || cell.size() > 5 || cell.front() <= '9') return std::nullopt;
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
