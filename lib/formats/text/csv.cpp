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
    if (fits && (!line_.starts_with('#') || layout_.labels_start_with_hash)) return true;
    if (line_.starts_with("# ") || (line_.starts_with('#') && !fits)) continue;
    if (fits) {
      refuse(0, "the '#' may start a label or a comment",
             "put the label in quotes, or a space after the '#' of a comment");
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

std::string_view CsvReader::text(std::size_t index) const {
  if (cell(index).empty()) refuse(index, "the cell is empty", "fill it in, or remove the row");
  return cell(index);
}

double CsvReader::number(std::size_t index) const {
  const std::string_view spelling = text(index);
  std::optional<double> value = parse_number(spelling);
  if (!value || layout_.decimal_comma) {
    value = parse_cell_number(spelling);
    const char other_mark = layout_.decimal_comma ? '.' : ',';
    if (value && spelling.find(other_mark) != std::string_view::npos &&
        may_group_thousands(spelling)) {
      refuse(index,
             fmt::format("the '{}' in {} may mark decimals or thousands", other_mark,
                         in_quotes(spelling)),
             "write numbers with a decimal point and no thousands separator");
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
