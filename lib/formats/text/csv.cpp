#include "formats/text/csv.hpp"

#include <fmt/core.h>

#include "core/error.hpp"
#include "formats/text/numbers.hpp"

namespace dist::formats {

CsvReader::CsvReader(CsvLayout layout, int part, int parts)
    : layout_(std::move(layout)), lines_(layout_.path, part, parts), splitter_(layout_.separator) {}

bool CsvReader::next_row() {
  while (lines_.next_line(line_)) {
    if (offset() < layout_.top_offset + layout_.has_header) continue;
    const bool well_quoted = splitter_.split(line_);
    const std::size_t filled = splitter_.width();
    const std::size_t cells = splitter_.cells().size();
    if (well_quoted && filled == 0) continue;
    const bool fits = well_quoted && filled <= layout_.width && layout_.width <= cells;
    const bool may_be_comment = line_.starts_with('#') && !layout_.labels_start_with_hash;
    if (fits && !may_be_comment) {
      check_empty_columns();
      return true;
    }
    if (line_.starts_with("# ") || (may_be_comment && !fits)) continue;
    if (fits) {
      refuse(0, "the '#' may start a label, a spreadsheet's error or a comment",
             "put a label in quotes, a value for an error, or a space after a comment's '#'");
    }

    const std::string where = lines_.where(&line_.front());
    if (!well_quoted) {
      throw InputError(where, "a quoted cell does not end where it should",
                       "keep each cell on one line, and double any quote inside it");
    }
    throw InputError(
        where,
        fmt::format("the row has {} cells, and the table has {} columns: {}",
                    cells < layout_.width ? cells : filled, layout_.width, in_quotes(line_)),
        cells < layout_.width ? "complete the row, or remove it"
                              : fmt::format("put quotes around any cell that holds {}",
                                            in_quotes({&layout_.separator, 1})));
  }
  return false;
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

double CsvReader::number(std::size_t index) const {
  const std::string_view spelling = text(index);
  std::optional<double> value = parse_number(spelling);
  const bool is_plain = value.has_value();
  if (!is_plain) value = parse_cell_number(spelling);
  if (value && !(is_plain && layout_.point_is_decimal) && may_group_thousands(spelling)) {
    const char mark = spelling[spelling.size() - 4];
    if (!(mark == '.' ? layout_.point_is_decimal : layout_.comma_is_decimal)) {
      refuse(
          index,
          fmt::format("the '{}' in {} may mark decimals or thousands", mark, in_quotes(spelling)),
          "separate cells by commas, with decimal points and no thousands separator");
    }
  }
  if (!value || !std::isfinite(*value)) {
    refuse(index, fmt::format("{} is not a {}number", in_quotes(spelling), value ? "finite " : ""),
           "write a plain number, with no unit or thousands separator");
  }
  return *value;
}

void CsvReader::refuse(std::size_t index, std::string_view cause, std::string_view remedy) const {
  std::string column = fmt::format("column {}", index + 1);
  for (const CsvColumn& known : layout_.columns) {
    if (known.index == index && !known.name.empty()) column += " (" + in_quotes(known.name) + ")";
  }
  throw InputError(lines_.where(&line_.front()), fmt::format("{}: {}", column, cause), remedy);
}

}  // namespace dist::formats
