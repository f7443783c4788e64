#include "formats/learn/census.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <map>

#include "core/units.hpp"
#include "formats/text/cells.hpp"
#include "formats/text/lines.hpp"

namespace dist::formats {
namespace {

// Words among more numbers are typing errors up to this count, or this share of the filled cells.
constexpr std::int64_t few_words = 2;
constexpr double few_words_share = 0.1;
// A column is nearly an identifier if it has this many levels for each row, or if this share of
// its numbers count up. A shorter table than this says too little.
constexpr double identifier_levels = 0.5;
constexpr double identifier_counting = 0.9;
constexpr std::int64_t fewest_telling_rows = 20;
// Among more levels than this, some look alike by chance.
constexpr std::size_t most_compared_levels = 1000;
// Levels such as "36 months" and "60 months" are grades, up to this many.
constexpr std::size_t most_graded_levels = 12;

bool is_formatted_number(std::string_view cell) {
  // The bytes above 127 are those of the euro and pound signs, and of two no-break spaces.
  constexpr std::string_view ornaments = "$%' \xE2\x82\xAC\xC2\xA3\xA0\x80\xAF";
  std::string plain;
  for (const char c : cell) {
    if (ornaments.find(c) != ornaments.npos) continue;
    if ((c < '0' || c > '9') && c != '.' && c != ',' && c != '-' && c != '+') return false;
    plain += c;
  }
  return parse_grouped_number(plain, '.') || parse_grouped_number(plain, ',');
}

}  // namespace

CellKind kind_of_cell(std::string_view cell) {
  if (is_missing(cell)) return CellKind::missing;
  // Most words can be told at a glance, and the parsers below copy what they cannot read.
  const bool has_letter = cell.find_first_of("bcdghjkmopqvwxzBCDGHJKMOPQVWXZ_") != cell.npos;
  if (has_letter) return CellKind::word;
  if (cell == ".") return CellKind::formatted_number;  // a missing number in Stata and SAS
  if (parse_cell_number(cell) || truth_of(cell)) return CellKind::number;
  return is_formatted_number(cell) ? CellKind::formatted_number : CellKind::word;
}

void Census::add_hash(std::uint64_t hash) {
  std::uint8_t& longest = sketch[hash >> 56];
  longest = std::max<std::uint8_t>(longest, std::countr_zero(hash) + 1);
}

Census Census::operator+(const Census& other) const {
  Census sum{.counting_up = counting_up + other.counting_up, .unseen = unseen + other.unseen};
  std::ranges::transform(cells, other.cells, sum.cells.begin(), std::plus{});
  std::ranges::transform(sketch, other.sketch, sum.sketch.begin(), std::ranges::max);
  return sum;
}

bool Census::is_category() const {
  const std::int64_t words = count(CellKind::word);
  const std::int64_t numbers = count(CellKind::number) + count(CellKind::formatted_number);
  const bool are_few = words <= few_words || words <= few_words_share * (words + numbers);
  return words > 0 && !(are_few && words < numbers);
}

// The paper's estimator, with its constant for 256 registers and its linear counting of small sets.
double Census::estimated_levels() const {
  const auto registers = static_cast<double>(sketch.size());
  double sum = 0;
  for (const int longest : sketch) sum += std::ldexp(1.0, -longest);
  const double estimate = 0.7183 * registers * registers / sum;
  const auto empty = static_cast<double>(std::ranges::count(sketch, 0));
  const bool is_small = estimate <= 2.5 * registers && empty > 0;
  return is_small ? registers * std::log(registers / empty) : estimate;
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

std::string doubt_about_levels(const std::string& name, std::span<const std::string> levels) {
  if (levels.size() > most_compared_levels) return "";
  std::map<std::string, std::string_view> by_outline;
  std::map<std::string_view, std::size_t> units;
  for (const std::string& level : levels) {
    const auto [other, is_new] = by_outline.emplace(outline_of(level), level);
    if (!is_new) {
      return fmt::format("the column {} has the levels {} and {}, which are taken as different",
                         in_quotes(name), in_quotes(other->second), in_quotes(level));
    }
    const std::size_t digits = std::min(level.find_first_not_of("+-.,0123456789"), level.size());
    const std::string_view unit = std::string_view(level).substr(digits);
    if (digits > 0 && !unit.empty() &&
        ++units[unit] > std::max(most_graded_levels, levels.size() / 2)) {
      return fmt::format(
          "the column {} has numbers with a unit, such as {}, and is taken as a category; to take "
          "it as numbers, remove the unit",
          in_quotes(name), in_quotes(level));
    }
  }
  return "";
}

std::string doubt_about_column(const Census& census, const std::string& name, double levels,
                               bool was_listed) {
  const std::int64_t words = census.count(CellKind::word);
  const std::int64_t numbers = census.rows() - census.count(CellKind::missing) - words;
  if (levels > 0 && !was_listed && numbers >= words) {
    return fmt::format(
        "the column {} has {} among {}, and is taken as a category; if the words mark missing "
        "numbers, empty those cells, or else add it to data.categorical (--categorical)",
        in_quotes(name), counted(words, "word"), counted(numbers, "number"));
  }
  const auto rows = static_cast<double>(census.rows());
  const bool counts_up = levels == 0 && census.counting_up >= identifier_counting * rows;
  if (census.rows() >= fewest_telling_rows && (counts_up || levels > identifier_levels * rows)) {
    return fmt::format(
        "the column {} is nearly an identifier ({}), from which a model learns nothing about new "
        "rows; to leave it out, add it to data.ignore (--ignore)",
        in_quotes(name),
        counts_up ? "it counts the rows"
                  : fmt::format("{} levels in {} rows",
                                format_count(std::llround(std::min(levels, rows))),
                                format_count(census.rows())));
  }
  return "";
}

}  // namespace dist::formats
