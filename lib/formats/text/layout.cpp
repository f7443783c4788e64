#include "formats/text/layout.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <set>
#include <utility>

#include "base/error.hpp"
#include "base/strings.hpp"
#include "formats/text/cells.hpp"
#include "formats/text/lines.hpp"
#include "formats/text/numbers.hpp"
#include "formats/text/sample.hpp"
#include "formats/text/unicode.hpp"

namespace dist::formats {
namespace {

// As R writes them: all different, and words, quoted numbers, or the numbers of the rows. Other
// numbers could as well be a feature.
bool starts_with_row_names(std::span<const SampleRow> body) {
  std::set<std::string_view> seen;
  return are_numbered(body) || std::ranges::all_of(body, [&](const SampleRow& row) {
           return seen.insert(row.cells[0]).second &&
                  (row.quotes_first_number_only || !parse_cell_number(row.cells[0]));
         });
}

std::vector<std::string> names_in_header(std::span<const SampleRow> table, bool is_certain,
                                         const CsvLayout& layout) {
  std::vector<std::string> names = table[0].cells;
  if (!std::ranges::all_of(names, [](auto& name) { return normalized(name).has_value(); })) {
    layout.refuse(not_utf8, not_utf8_remedy);
  }
  const auto is_measured = [](const SampleRow& row) {
    return std::isfinite(parse_number(row.cells[0]).value_or(NAN)) && !parse_integer(row.cells[0]);
  };
  if (names[0].empty() && !is_certain && std::ranges::any_of(table, is_measured)) {
    layout.refuse("the first column has no name, and holds fractions",
                  "name it; if it holds the rows' names, set header (--header true)");
  }
  if (table[0].written >= layout.width) return names;
  const bool lacks_one = table[0].written + 1 == layout.width;
  if (!lacks_one || !(is_certain || starts_with_row_names(table.subspan(1)))) {
    layout.refuse(fmt::format("the header has {} names, and the rows have {} cells",
                              table[0].written, layout.width),
                  lacks_one
                      ? "name every column; if the first holds the rows' names, set header "
                        "(--header true); if commas also mark decimals, save with another separator"
                      : "name every column, or set separator (--separator); remove a title");
  }
  names.insert(names.begin(), "");
  return names;
}

void choose_columns(std::span<const SampleRow> table, bool header_is_certain, CsvLayout& layout) {
  std::vector<std::string> names;
  if (layout.has_header) names = names_in_header(table, header_is_certain, layout);
  layout.width = std::max(layout.width, names.size());
  // A last column that is mostly empty is a column all the same.
  if (std::ranges::count(table, table[0].written, &SampleRow::written) == std::ssize(table)) {
    for (const SampleRow& row : table) {
      if (!layout.has_header) layout.width = std::max(layout.width, row.cells.size());
    }
  }
  names.resize(layout.width);
  for (std::size_t index = 0; index < layout.width; ++index) {
    const auto fills = [&](const SampleRow& row) {
      return index < row.cells.size() && !row.cells[index].empty();
    };
    std::string& name = names[index];
    const bool is_index = name.empty() ? layout.columns.empty() : name.starts_with("Unnamed: 0");
    if (layout.has_header && is_index) continue;
    if (name.empty() && std::ranges::none_of(table, fills)) {
      layout.empty_columns.push_back(index);
    } else {
      layout.columns.push_back({std::move(name), index});
    }
  }
}

// Semicolons come from countries where a point groups thousands, so there it needs proof.
void choose_decimal_mark(std::span<const SampleRow> rows, bool expects_comma, CsvLayout& layout) {
  bool point = layout.given_decimal == '.';
  bool comma = layout.given_decimal == ',';
  for (const SampleRow& row : point || comma ? rows.first(0) : rows) {
    for (const std::string& cell : row.cells) {
      if (!parse_cell_number(cell) || may_group_thousands(cell)) continue;
      point = point || cell.find('.') != std::string::npos;
      comma = comma || cell.find(',') != std::string::npos;
    }
  }
  layout.point_is_decimal = !comma && (point || (layout.separator != ';' && !expects_comma));
  layout.comma_is_decimal = comma && !point;
}

}  // namespace

std::optional<std::size_t> CsvLayout::find(std::string_view name) const {
  std::optional<std::size_t> found;
  // Points count at first, since 1.5 and 15 may both be names.
  for (const bool keep_points : {true, false}) {
    const std::string key = folded_name(name, keep_points);
    for (const CsvColumn& column : columns) {
      if (key.empty() || folded_name(column.name, keep_points) != key) continue;
      if (found) {
        refuse(fmt::format("columns {} and {} are both named {}", *found + 1, column.index + 1,
                           in_quotes(name)),
               "rename or remove one of them");
      }
      found = column.index;
    }
    if (found || parse_number(name)) break;
  }
  return found;
}

std::optional<std::size_t> CsvLayout::find_name_or_number(std::string_view typed) const {
  // A number is a position, even above a header that numbers its columns from 0.
  const std::optional<std::int64_t> number = parse_integer(typed);
  if (number && 1 <= *number && std::cmp_less_equal(*number, width)) return *number - 1;
  return find(typed);
}

void CsvLayout::refuse(std::string_view cause, std::string_view remedy) const {
  throw InputError(locate(path, top_offset), cause, remedy);
}

std::string CsvLayout::describe_columns() const {
  if (!has_header) return fmt::format("it has {} columns and no header", width);
  constexpr std::size_t shown = 20;
  std::vector<std::string> names;
  for (const CsvColumn& column : columns) {
    names.push_back(names.size() < shown ? in_quotes(column.name) : "...");
    if (names.size() > shown) break;
  }
  return "its columns are " + joined(names, ", ");
}

TableReading CsvLayout::reading(std::int64_t rows,
                                const std::function<std::string(std::size_t)>& role_of) const {
  TableReading result{.path = path,
                      .separator = separator == CellSplitter::no_separator ? "none"
                                   : separator == '\t'                     ? "tab"
                                   : separator == ' '                      ? "space"
                                                      : std::string(1, separator),
                      .decimal = comma_is_decimal ? ',' : '.',
                      .rows = rows};
  if (has_header) result.header_line = line_number(path, top_offset);
  for (std::size_t index = 0; index < width; ++index) {
    const bool is_empty = std::ranges::count(empty_columns, index) > 0;
    result.columns.push_back(
        {fmt::format("column {}", index + 1), is_empty ? "empty" : "row names"});
  }
  for (const auto& [name, index] : columns) {
    result.columns[index] = {name.empty() ? result.columns[index].name : name, role_of(index)};
  }
  return result;
}

CsvLayout read_layout(const std::string& path, const TableOptions& options,
                      const LayoutHints& hints) {
  const TableSample sample = sample_table(path, options, hints.may_be_one_column);
  const TableTop top = find_top(path, sample, options, hints);
  CsvLayout layout{.path = path,
                   .separator = sample.separator,
                   .given_decimal = options.decimal,
                   .has_header = top.has_header,
                   .width = sample.width,
                   .top_offset = top.rows[0].offset,
                   .missing = options.missing};
  if (top.has_header) {
    layout.body_offset = top.rows[0].end_offset;
    const std::vector<std::string>& cells = top.rows[0].cells;
    const auto is_word = [](auto& it) { return !it.empty() && !parse_cell_number(it); };
    if (cells.size() > 1 && std::ranges::any_of(cells, is_word)) layout.header = cells;
  } else if (top.rows.size() < sample.rows.size()) {
    layout.body_offset = layout.top_offset;
  }
  choose_columns(top.rows, options.header == TableOptions::Header::present, layout);
  const std::span<const SampleRow> body = top.rows.subspan(top.has_header);
  choose_decimal_mark(body, hints.has_decimal_comma, layout);
  for (const SampleRow& row : body) {
    if (row.is_comment || row.cells[0].starts_with('#')) continue;
    layout.starts_with_words |= !is_value(row.cells[0]) && !may_mark_gap(row.cells[0]);
    layout.has_numbers |= std::ranges::any_of(row.cells, is_value);
  }
  layout.labels_start_with_hash = !body.empty() && std::ranges::all_of(body, [](const auto& row) {
    return !row.is_comment && row.cells[0].starts_with('#');
  });
  return layout;
}

}  // namespace dist::formats
