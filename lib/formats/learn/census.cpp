#include "formats/learn/census.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <cmath>

#include "core/error.hpp"
#include "core/units.hpp"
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

enum class Amount { none, with_unit, formatted };

// Whether a cell is one number with something around it. Letters before it make a name, such as
// Q1, unless they are part of a currency.
Amount amount_in(std::string_view cell) {
  constexpr auto is_digit = [](char c) { return '0' <= c && c <= '9'; };
  constexpr auto is_letter = [](char c) { return 'a' <= (c | 0x20) && (c | 0x20) <= 'z'; };
  const auto* first = std::ranges::find_if(cell, is_digit);
  if (first == cell.end()) return Amount::none;
  const auto* last = std::find_if(cell.rbegin(), cell.rend(), is_digit).base();
  if (std::any_of(first, last, is_letter)) return Amount::none;
  const std::string_view before(cell.begin(), first);
  const std::string_view after(last, cell.end());
  const bool is_sum = has_currency_sign(cell) || after.ends_with('%');
  const bool has_code = before.size() == 4 && before[3] == ' ' && before[2] <= 'Z';  // EUR 5
  if (!is_sum && !has_code && (!is_ascii(before) || std::ranges::any_of(before, is_letter))) {
    return Amount::none;
  }
  std::string plain(first, last);  // without the spaces and apostrophes that group thousands
  std::erase_if(plain, [](char c) { return c == ' ' || c == '\'' || (c & 0x80) != 0; });
  if (is_sum && plain.find_first_not_of("0123456789.,") == plain.npos) return Amount::formatted;
  if (!parse_grouped_number(plain, '.') && !parse_grouped_number(plain, ',')) return Amount::none;
  const bool is_bare = after.empty() && before.find_first_not_of("+- ") == before.npos;
  return is_bare ? Amount::formatted : Amount::with_unit;
}

CellKind kind_of_cell(std::string_view cell, Amount amount) {
  if (is_missing(cell)) return CellKind::missing;
  // Most words can be told at a glance, and the parser copies what it cannot read.
  static constexpr auto is_in_no_value = [] {
    std::array<bool, 256> table{};
    for (const unsigned char c : std::string_view("bcdghjkmopqvwxzBCDGHJKMOPQVWXZ_"))
      table[c] = true;
    return table;
  }();
  const bool has_letter =
      std::ranges::any_of(cell, [](unsigned char c) { return is_in_no_value[c]; });
  if (!has_letter && is_value(cell)) return CellKind::number;
  return amount == Amount::formatted ? CellKind::formatted_number : CellKind::word;
}

}  // namespace

CellKind kind_of_cell(std::string_view cell) { return kind_of_cell(cell, amount_in(cell)); }

void Sketch::add(std::uint64_t hash) {
  std::uint8_t& run = longest[hash >> 56];
  run = std::max<std::uint8_t>(run, std::countr_zero(hash) + 1);
}

Sketch Sketch::operator+(const Sketch& other) const {
  Sketch sum;
  std::ranges::transform(longest, other.longest, sum.longest.begin(), std::ranges::max);
  return sum;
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
  const Amount amount = amount_in(cell);
  const CellKind kind = kind_of_cell(cell, amount);
  if (may_mark_gap(cell)) return kind;
  levels.add(hash);
  if (kind != CellKind::word || amount != Amount::none) amounts.add(hash);
  return kind;
}

Census Census::operator+(const Census& other) const {
  Census sum{.unseen = unseen + other.unseen,
             .steps = steps + other.steps,
             .lowest_step = std::min(lowest_step, other.lowest_step),
             .highest_step = std::max(highest_step, other.highest_step),
             .levels = levels + other.levels,
             .amounts = amounts + other.amounts};
  std::ranges::transform(cells, other.cells, sum.cells.begin(), std::plus{});
  return sum;
}

bool Census::is_category() const {
  const std::int64_t numbers = count(CellKind::number) + count(CellKind::formatted_number);
  if (count(CellKind::word) <= numbers) return false;
  const double different = amounts.estimate();
  const bool are_grades = numbers == 0 && different <= most_graded_levels &&
                          2 * different <= static_cast<double>(rows());
  return different == 0 || are_grades || 2 * different < levels.estimate();
}

std::string doubt_about_unseen(std::span<const Census> census, std::span<const std::string> names) {
  const auto columns = std::ranges::count_if(census, &Census::unseen);
  if (columns == 0) return "";
  const auto worst = std::ranges::max_element(census, {}, &Census::unseen);
  return fmt::format(
      "in {} of {}, the column {} has a level that training never saw, which counts for nothing{}",
      format_count(worst->unseen), counted(worst->rows(), "row"),
      in_quotes(names[worst - census.begin()]),
      columns > 1 ? fmt::format("; so it is in {}", counted(columns - 1, "other column")) : "");
}

std::map<std::string, std::string> outlines_of(const Encoding::Column& column) {
  std::map<std::string, std::string> outlines;
  if (column.is_listed || column.levels.size() > most_compared_levels) return outlines;
  for (const std::string& level : column.levels) {
    if (level != missing_level) outlines.emplace(outline_of(level), level);
  }
  return outlines;
}

void refuse_alike_levels(const std::string& path, const Encoding& encoding,
                         std::span<const std::string> names) {
  for (std::size_t j = 0; j < names.size(); ++j) {
    const std::map<std::string, std::string> outlines = outlines_of(encoding.columns[j]);
    if (outlines.empty()) continue;
    for (const std::string& level : encoding.columns[j].levels) {
      if (level == missing_level || outlines.at(outline_of(level)) == level) continue;
      throw InputError(
          path,
          fmt::format("the column {} has the levels {} and {}, which may be one",
                      in_quotes(names[j]), in_quotes(outlines.at(outline_of(level))),
                      in_quotes(level)),
          "spell them alike; if they differ, add the column to data.categorical (--categorical)");
    }
  }
}

std::string doubt_about_column(const std::string& path, const Census& census,
                               const std::string& name, double levels) {
  const auto rows = static_cast<double>(census.rows());
  // The hours of a day count up too, but over a short range.
  const double counted_rows =
      std::min(static_cast<double>(census.steps), census.highest_step - census.lowest_step + 1);
  const bool counts_up = counted_rows >= identifier_counting * rows;
  if (census.rows() < fewest_telling_rows || (!counts_up && levels <= identifier_levels * rows)) {
    return "";
  }
  return fmt::format(
      "{}: the column {} is nearly an identifier ({}), from which a model learns nothing about new "
      "rows; to leave it out, add it to data.ignore (--ignore)",
      path, in_quotes(name),
      counts_up
          ? "it counts the rows"
          : fmt::format("{} levels in {} rows", format_count(std::llround(std::min(levels, rows))),
                        format_count(census.rows())));
}

}  // namespace dist::formats
