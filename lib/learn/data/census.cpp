#include "learn/data/census.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <cmath>

#include "base/error.hpp"
#include "base/units.hpp"
#include "formats/text/cells.hpp"
#include "formats/text/lines.hpp"
#include "formats/text/unicode.hpp"

namespace dist::formats {
namespace {

// A column is nearly an identifier if it has this many levels for each row, or if this share of
// its numbers count up. A shorter table than this says too little.
constexpr double identifier_levels = 0.5;
constexpr double identifier_counting = 0.9;
constexpr std::int64_t fewest_telling_rows = 20;
// Among more levels than this, some look alike by chance.
constexpr std::size_t most_compared_levels = 1000;
// Levels such as "36 months" and "60 months" are grades, up to this many.
constexpr double most_graded_levels = 12;

}  // namespace

// Letters before a number make a name, such as Q1, unless they are part of a currency.
CellKind kind_of_cell(std::string_view cell) {
  if (is_missing(cell)) return CellKind::missing;
  if (is_value(cell)) return CellKind::number;
  constexpr auto is_digit = [](char c) { return '0' <= c && c <= '9'; };
  constexpr auto is_letter = [](char c) { return 'a' <= (c | 0x20) && (c | 0x20) <= 'z'; };
  const auto* first = std::ranges::find_if(cell, is_digit);
  if (first == cell.end()) return CellKind::word;
  const auto* last = std::find_if(cell.rbegin(), cell.rend(), is_digit).base();
  if (std::any_of(first, last, is_letter)) return CellKind::word;
  const std::string_view before(cell.begin(), first);
  const bool is_sum = has_currency_sign(cell) || cell.ends_with('%');
  const bool has_code = before.size() == 4 && before[3] == ' ' && before[2] <= 'Z';  // EUR 5
  if (!is_sum && !has_code && (!is_ascii(before) || std::ranges::any_of(before, is_letter))) {
    return CellKind::word;
  }
  std::string plain(first, last);  // without the spaces and apostrophes that group thousands
  std::erase_if(plain, [](char c) { return c == ' ' || c == '\'' || (c & 0x80) != 0; });
  if (is_sum && plain.find_first_not_of("0123456789.,") == plain.npos) return CellKind::formatted;
  if (!is_grouped_number(plain)) return CellKind::word;
  const bool is_bare = last == cell.end() && before.find_first_not_of("+- ") == before.npos;
  return is_bare ? CellKind::formatted : CellKind::with_unit;
}

void Sketch::add(std::uint64_t hash) {
  std::uint8_t& run = longest[hash >> 56];
  run = std::max<std::uint8_t>(run, std::countr_zero(hash) + 1);
}

void Sketch::include(const Sketch& other) {
  std::ranges::transform(longest, other.longest, longest.begin(), std::ranges::max);
}

// The paper's estimator, with its constant for 256 registers and its linear counting of small sets.
double Sketch::estimate() const {
  const auto registers = static_cast<double>(longest.size());
  double sum = 0;
  for (const int run : longest) sum += std::ldexp(1.0, -run);
  const double estimate = 0.7183 * registers * registers / sum;
  const auto empty = static_cast<double>(std::ranges::count(longest, 0));
  const bool is_small = estimate <= 2.5 * registers && empty > 0;
  return std::round(is_small ? registers * std::log(registers / empty) : estimate);
}

void Census::add_step(double value) {
  ++steps;
  lowest_step = std::min(lowest_step, value);
  highest_step = std::max(highest_step, value);
}

CellKind Census::add_level(std::string_view cell, std::uint64_t hash) {
  const CellKind kind = kind_of_cell(cell);
  if (may_mark_gap(cell)) return kind;
  levels.add(hash);
  if (kind != CellKind::word) amounts.add(hash);
  return kind;
}

Census Census::operator+(Census sum) const {
  std::ranges::transform(cells, sum.cells, sum.cells.begin(), std::plus{});
  sum.unseen += unseen;
  sum.steps += steps;
  sum.lowest_step = std::min(lowest_step, sum.lowest_step);
  sum.highest_step = std::max(highest_step, sum.highest_step);
  sum.levels.include(levels);
  sum.amounts.include(amounts);
  return sum;
}

bool Census::is_category() const {
  const std::int64_t numbers = count(CellKind::number) + count(CellKind::formatted);
  if (count(CellKind::word) + count(CellKind::with_unit) <= numbers) return false;
  const double different = amounts.estimate();
  const bool are_grades = numbers == 0 && different <= most_graded_levels &&
                          2 * different <= static_cast<double>(rows());
  return different == 0 || are_grades || 2 * different < levels.estimate();
}

bool revise_kinds(Encoding& kinds, const std::vector<Census>& census) {
  bool were_right = true;
  for (std::size_t j = 0; j < census.size(); ++j) {
    Encoding::Column& column = kinds.columns[j];
    const bool was_category = column.is_category;
    column.is_category = column.is_listed || census[j].is_category();
    were_right &= was_category ? column.is_category : census[j].has_only_numbers();
  }
  return were_right;
}

void note_unseen_levels(const std::string& path, const TableColumns& form,
                        std::span<const Census> census, std::vector<std::string>& warnings) {
  const auto columns = std::ranges::count_if(census, &Census::unseen);
  if (columns == 0) return;
  const auto worst = std::ranges::max_element(census, {}, &Census::unseen);
  warnings.push_back(fmt::format(
      "{}: in {} of {}, the column {} has a level that training never saw, which counts for "
      "nothing{}",
      path, format_count(worst->unseen), counted(worst->rows(), "row"),
      in_quotes(form.shown_names()[worst - census.begin()]),
      columns > 1 ? fmt::format("; so it is in {}", counted(columns - 1, "other column")) : ""));
}

std::map<std::string, std::string> outlines_of(const Encoding::Column& column) {
  std::map<std::string, std::string> outlines;
  if (column.is_listed || column.levels.size() > most_compared_levels) return outlines;
  for (const std::string& level : column.levels) {
    if (level != missing_level) outlines.emplace(outline_of(level), level);
  }
  return outlines;
}

std::vector<std::string> check_columns(const std::string& path, const TableColumns& form,
                                       std::span<const Census> census) {
  const std::vector<std::string> names = form.shown_names();
  std::vector<std::string> warnings;
  for (std::size_t j = 0; j < names.size(); ++j) {
    const Encoding::Column& column = form.encoding.columns[j];
    const std::string place = fmt::format("{}: the column {}", path, in_quotes(names[j]));
    const std::map<std::string, std::string> outlines = outlines_of(column);
    for (const std::string& level : column.levels) {
      const auto first = outlines.empty() ? outlines.end() : outlines.find(outline_of(level));
      if (first == outlines.end() || first->second == level || level == missing_level) continue;
      throw InputError(
          "",
          fmt::format("{} has the levels {} and {}, which may be one", place,
                      in_quotes(first->second), in_quotes(level)),
          "spell them alike; if they differ, add the column to data.categorical (--categorical)");
    }
    const Census& seen = census[j];
    const auto rows = static_cast<double>(seen.rows());
    const double levels =
        column.levels.empty() ? seen.levels.estimate() : 1.0 * column.levels.size();
    // The hours of a day count up too, but over a short range.
    const double range = seen.highest_step - seen.lowest_step + 1;
    const bool counts_up = std::min(1.0 * seen.steps, range) >= identifier_counting * rows;
    if (rows < fewest_telling_rows || (!counts_up && levels <= identifier_levels * rows)) continue;
    warnings.push_back(fmt::format(
        "{} is nearly an identifier ({}), from which a model learns nothing about new rows; to "
        "leave it out, add it to data.ignore (--ignore)",
        place, counts_up ? "it counts the rows" : "it has a level for over half of the rows"));
  }
  return warnings;
}

}  // namespace dist::formats
