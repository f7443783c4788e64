#include "formats/text/csv.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "core/error.hpp"
#include "formats/text/numbers.hpp"

namespace dist::formats {

CsvReader::CsvReader(CsvLayout layout, int part, int parts)
    : layout_(std::move(layout)), lines_(layout_.path, part, parts), splitter_(layout_.separator) {}

bool CsvReader::next_row() {
  while (lines_.next_line(line_)) {
    if (keeps_empty_rows_ && layout_.width == 1) check_no_blank_line();
    if (offset() < layout_.body_offset) continue;
    const bool well_quoted = splitter_.split(line_);
    const std::size_t filled = splitter_.width();
    const std::size_t cells = splitter_.cells().size();
    if (well_quoted && filled == 0 && !(keeps_empty_rows_ && cells >= layout_.width)) continue;
    const bool fits = well_quoted && filled <= layout_.width && layout_.width <= cells;
    const bool may_be_comment = line_.starts_with('#') && !layout_.labels_start_with_hash &&
                                !(fits && takes_missing_cells_ && is_missing(cell(0)));
    if (fits && !may_be_comment) {
      check_is_no_header(filled);
      check_empty_columns();
      return true;
    }
    if (fits && line_.starts_with("## ") && keeps_empty_rows_ && layout_.starts_with_words) {
      refuse(0, "the '##' may start a label or a comment", "put it in quotes, or remove the line");
    }
    if (fits && line_.starts_with("# ") && may_be_lost_row()) {
      refuse(0, "the '#' may start a label or a comment",
             "put a label in quotes, or start a comment with '## '");
    }
    if (line_.starts_with("# ") || line_.starts_with("## ") || (may_be_comment && !fits)) continue;
    if (fits) {
      refuse(0, "the '#' may start a label, a spreadsheet's error or a comment",
             "put a label in quotes, a value for an error, or a space after a comment's '#'");
    }

    const std::string where = lines_.where(&line_.front());
    if (!well_quoted) {
      throw InputError(where, "a quoted cell has a line break, or text after its closing quote",
                       "keep each cell of a row on one line, and double any quote inside it");
    }
    throw InputError(
        where,
        fmt::format("the row has {} cells, and the table has {} columns: {}",
                    cells < layout_.width ? cells : filled, layout_.width, in_quotes(line_)),
        cells < layout_.width ? "complete the row, or remove it"
                              : "put quotes around any cell that holds the separator, or set "
                                "separator (--separator)");
  }
  return false;
}

// Of a line that starts with "# " and has a cell for each column.
bool CsvReader::may_be_lost_row() const {
  if (keeps_empty_rows_ && layout_.width > 1) return true;
  return (keeps_empty_rows_ || !layout_.has_commented_rows) &&
         !parse_cell_number(cell(0).substr(std::min<std::size_t>(2, cell(0).size()))) &&
         std::ranges::any_of(splitter_.cells(),
                             [](auto it) { return parse_cell_number(it).has_value(); });
}

// In a table of one column, that is how a spreadsheet saves an empty cell.
void CsvReader::check_no_blank_line() {
  if (previous_end_ >= layout_.body_offset && lines_.has_blank_line(previous_end_, offset())) {
    throw InputError(lines_.where(&line_.front()),
                     "the blank line above may be a row whose only cell is empty",
                     "fill it in, or remove it");
  }
  previous_end_ = offset() + std::ssize(line_);
}

void CsvReader::check_is_no_header(std::size_t filled) const {
  if (!std::ranges::equal(std::span(splitter_.cells()).first(filled), layout_.header) ||
      filled == 0)
    return;
  throw InputError(lines_.where(&line_.front()), "this line repeats the header",
                   "remove it; if both lines are data, set header (--header false)");
}

void CsvReader::check_empty_columns() const {
  for (const std::size_t index : layout_.empty_columns) {
    if (cell(index).empty()) continue;
    refuse(index, in_quotes(cell(index)) + " is in a column that has no name, and starts empty",
           "fill the whole column in, or remove it");
  }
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
  const bool has_other_marks =
      !value && (parse_grouped_number(spelling, '.') || parse_grouped_number(spelling, ','));
  refuse(index, fmt::format("{} is not a {}number", in_quotes(spelling), value ? "finite " : ""),
         has_other_marks
             ? "set decimal to the table's one decimal mark (--decimal . or --decimal ,)"
             : "write a plain number, with no unit");
}

void CsvReader::refuse(std::size_t index, std::string_view cause, std::string_view remedy) const {
  std::string column = fmt::format("column {}", index + 1);
  for (const CsvColumn& known : layout_.columns) {
    if (known.index == index && !known.name.empty()) column += " (" + in_quotes(known.name) + ")";
  }
  throw InputError(lines_.where(&line_.front()), fmt::format("{}: {}", column, cause), remedy);
}

}  // namespace dist::formats
