#include "formats/text/csv.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "base/error.hpp"
#include "base/strings.hpp"
#include "formats/text/numbers.hpp"
#include "formats/text/unicode.hpp"

namespace dist::formats {

CsvReader::CsvReader(CsvLayout layout, TablePiece piece, Use use)
    : layout_(std::move(layout)),
      use_(use),
      records_(layout_.path, layout_.separator, layout_.body_offset, piece) {}

bool CsvReader::next_row() {
  constexpr std::size_t most_normal_forms = 1 << 16;
  if (normal_forms_.size() > most_normal_forms) normal_forms_.clear();
  while (records_.next()) {
    is_plain_ = records_.is_ascii() && layout_.missing.empty();
    // In a table of one column, that is how a spreadsheet saves an empty cell.
    if (use_ == Use::predictions && layout_.width == 1 &&
        (!std::exchange(is_first_, false) || layout_.has_header) && records_.follows_blank_line()) {
      refuse_row("the blank line above may be a row whose only cell is empty",
                 "fill it in, or remove it");
    }
    const bool well_quoted = records_.quotes() == Quotes::closed;
    const std::size_t filled = records_.cut().width();
    const std::size_t cells = records_.cut().cells().size();
    if (well_quoted && filled == 0 && !(use_ == Use::predictions && cells >= layout_.width))
      continue;
    const bool fits = well_quoted && filled <= layout_.width && layout_.width <= cells;
    if (records_.text().starts_with('#') && is_comment(fits)) continue;
    if (fits) {
      check_row(filled);
      return true;
    }
    if (!well_quoted) refuse_row(bad_quotes, bad_quotes_remedy);
    refuse_row(fmt::format("the row has {} cells, and the table has {} columns: {}",
                           cells < layout_.width ? cells : filled, layout_.width,
                           in_quotes(records_.text())),
               cells < layout_.width ? "complete the row, or remove it"
                                     : "put quotes around any cell that holds the separator, or "
                                       "set separator (--separator)");
  }
  return false;
}

// Of a line that starts with '#'. It is a comment only if it cannot be a row.
bool CsvReader::is_comment(bool fits) const {
  if (layout_.labels_start_with_hash || records_.spans_lines()) return false;
  if (!fits) return true;
  if (!starts_as_comment(records_.text())) {
    if (use_ != Use::other && is_missing(cell(0))) return false;
    refuse(0, "the '#' may start a label, a spreadsheet's error or a comment",
           "put a label in quotes, write a value for an error, or remove a comment");
  }
  const auto could_be_number = [&](std::string_view it) {
    return is_value(it) || may_mark_gap(it) || is_marked(it, layout_.missing);
  };
  const auto cells = std::span(records_.cut().cells()).first(layout_.width);
  if (layout_.has_numbers && std::ranges::none_of(cells, could_be_number)) return true;
  // Predictions must line up with the input, so there a row is not switched off with one '#'.
  const bool is_switched_off = cells[0].starts_with("##") ||
                               (use_ != Use::predictions && is_value(trimmed(cells[0].substr(1))));
  if (is_switched_off && !layout_.starts_with_words) return true;
  refuse(0, "the '#' may start a row or a comment",
         "if this is a row, put its first cell in quotes; if not, remove the line");
}

void CsvReader::check_row(std::size_t filled) const {
  if (filled > 0 &&
      std::ranges::equal(std::span(records_.cut().cells()).first(filled), layout_.header)) {
    refuse_row("this line repeats the header",
               "remove it; if both lines are data, set header (--header false)");
  }
  for (const std::size_t index : layout_.empty_columns) {
    if (as_written(index).empty()) continue;
    refuse(index, in_quotes(cell(index)) + " is in a column that has no name, and starts empty",
           "fill the whole column in, or remove it");
  }
}

std::string_view CsvReader::prepared(std::size_t index) const {
  std::string_view cell = as_written(index);
  if (!is_ascii(cell)) {
    const auto [known, is_new] = normal_forms_.try_emplace(std::string(cell));
    if (is_new) known->second = normalized(cell).value_or("");
    if (known->second.empty()) refuse(index, not_utf8, not_utf8_remedy);
    cell = known->second;
  }
  return is_marked(cell, layout_.missing) ? "NA" : cell;
}

std::string_view CsvReader::text(std::size_t index) const {
  if (cell(index).empty()) refuse(index, "the cell is empty", "fill it in, or remove the row");
  return cell(index);
}

std::optional<double> CsvReader::try_number(std::size_t index) const {
  const std::string_view spelling = cell(index);
  if (layout_.point_is_decimal) {
    if (const std::optional<double> plain = parse_number(spelling)) return plain;
  }
  if (layout_.given_decimal != TableOptions::automatic) {
    return parse_grouped_number(spelling, layout_.given_decimal);
  }
  const std::optional<double> value = parse_cell_number(spelling);
  if (!value || !may_group_thousands(spelling)) return value;
  const char mark = spelling[spelling.size() - 4];
  if (mark == '.' ? layout_.point_is_decimal : layout_.comma_is_decimal) return value;
  refuse(index,
         fmt::format("the '{}' in {} may mark decimals or thousands", mark, in_quotes(spelling)),
         "set decimal to the decimal mark (--decimal . or --decimal ,)");
}

double CsvReader::number(std::size_t index) const {
  const std::optional<double> value = try_number(index);
  if (value && std::isfinite(*value)) return *value;
  const std::string_view spelling = text(index);
  if (is_missing(spelling)) {
    refuse(index, in_quotes(as_written(index)) + " is not a number: it marks a missing value",
           "fill it in, or remove the row");
  }
  refuse(index, fmt::format("{} is not a {}number", in_quotes(spelling), value ? "finite " : ""),
         !value && is_grouped_number(spelling)
             ? "set decimal to the table's one decimal mark (--decimal . or --decimal ,)"
             : "write a plain number, with no unit");
}

void CsvReader::refuse(std::size_t index, std::string_view cause, std::string_view remedy) const {
  std::string column = fmt::format("column {}", index + 1);
  for (const CsvColumn& known : layout_.columns) {
    if (known.index == index && !known.name.empty()) column += " (" + in_quotes(known.name) + ")";
  }
  refuse_row(fmt::format("{}: {}", column, cause), remedy);
}

void CsvReader::refuse_row(std::string_view cause, std::string_view remedy) const {
  throw InputError(locate(layout_.path, offset()), cause, remedy);
}

}  // namespace dist::formats
