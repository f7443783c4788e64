#include <fmt/core.h>

#include <algorithm>
#include <cctype>
#include <map>
#include <set>
#include <utility>

#include "core/error.hpp"
#include "formats/text/csv.hpp"
#include "formats/text/numbers.hpp"

namespace dist::formats {
namespace {

constexpr std::size_t sample_lines = 200;
constexpr std::size_t sample_bytes = 1 << 20;

struct SampleLine {
  std::string text;
  std::int64_t offset = 0;
};

struct SampleRow {
  std::vector<std::string> cells;  // without the empty ones at the end
  std::int64_t offset = 0;
  std::size_t written = 0;  // how many cells, with those
};
using Rows = std::span<const SampleRow>;

std::vector<SampleLine> read_sample(const std::string& path) {
  LineReader reader(path);
  std::vector<SampleLine> lines;
  std::size_t bytes = 0;
  std::string_view line;
  while (lines.size() < sample_lines && (bytes < sample_bytes || lines.size() < 3) &&
         reader.next_line(line)) {
    if (line.find_first_not_of(" \t,;|\"") == std::string_view::npos) continue;
    lines.push_back({std::string(line), reader.offset_of(&line.front())});
    bytes += line.size();
  }
  return lines;
}

// The separator and width on which most lines agree. Decimal commas can be as regular as the
// separator, so the comma loses a tie.
void choose_separator(const std::vector<SampleLine>& lines, CsvLayout& layout) {
  layout.width = 1;
  int most_lines = 0;
  for (const char separator : {',', '|', ';', '\t'}) {
    CellSplitter splitter(separator);
    std::map<std::size_t, int> lines_of_width;
    for (const SampleLine& line : lines) {
      if (splitter.split(line.text) && splitter.width() > 1) ++lines_of_width[splitter.width()];
    }
    for (const auto& [width, count] : lines_of_width) {
      if (count < most_lines) continue;
      most_lines = count;
      layout.separator = separator;
      layout.width = width;
    }
  }
}

std::vector<SampleRow> split_sample(const std::vector<SampleLine>& lines, char separator) {
  CellSplitter splitter(separator);
  std::vector<SampleRow> rows;
  for (const SampleLine& line : lines) {
    splitter.split(line.text);  // CsvReader reports bad quotes, unless they are in the title
    const auto first = splitter.cells().begin();
    if (splitter.width() == 0) continue;
    rows.push_back({{first, first + splitter.width()}, line.offset, splitter.cells().size()});
  }
  return rows;
}

// numpy.savetxt starts its header with '#'.
std::string folded(std::string_view name) {
  std::string key;
  for (const unsigned char c : name) {
    if (c != ' ' && c != '_' && c != '-' && c != '#') key += static_cast<char>(std::tolower(c));
  }
  return key;
}

bool is_number(std::string_view cell) { return parse_cell_number(cell).has_value(); }

std::size_t count_known(const SampleRow& row, std::span<const std::string_view> names) {
  return std::ranges::count_if(names, [&](std::string_view name) {
    return std::ranges::count(row.cells, folded(name), folded) > 0;
  });
}

bool is_value(std::string_view cell) { return is_number(cell) || truth_of(cell).has_value(); }

bool is_comment(const SampleRow& row) { return row.cells[0].starts_with('#'); }

bool is_distinct_words(const SampleRow& row) {
  return std::ranges::none_of(row.cells, is_value) &&
         std::set(row.cells.begin(), row.cells.end()).size() == row.cells.size();
}

// What pandas writes above columns that have no names: 0,1,2,3 or, with its index, ,0,1. A last
// column may have been added by name.
bool counts_from_zero(const std::vector<std::string>& cells) {
  const std::size_t first = cells[0].empty() ? 1 : 0;
  const std::size_t end = cells.size() - (first == 1 && !is_value(cells.back()) ? 1 : 0);
  for (std::size_t i = first; i < end; ++i) {
    if (cells[i] != std::to_string(i - first)) return false;
  }
  return true;
}

// One word among numbers is a bad cell to report, and no reason to drop the row as a header.
bool starts_with_header(Rows rows) {
  const std::vector<std::string>& top = rows[0].cells;
  if (counts_from_zero(top)) return top[0].empty() || top.size() >= 4;
  int words = 0;
  int values = 0;
  for (std::size_t i = 0; i < top.size(); ++i) {
    if (is_value(top[i])) {
      ++values;
    } else if (!top[i].empty()) {
      words += rows.size() == 1 || (i < rows[1].cells.size() && is_value(rows[1].cells[i]));
    }
  }
  return values == 0 || words >= values;
}

// The first row that is plainly data: as wide as the table, and at least half of it values.
Rows::iterator first_data(Rows rows, std::size_t width) {
  return std::ranges::find_if(rows, [&](const SampleRow& row) {
    return row.cells.size() >= width && !is_comment(row) &&
           2 * std::ranges::count_if(row.cells, is_value) >= std::ssize(row.cells);
  });
}

// Several names mark a header anywhere. A single one may also be a word of the title, or a class,
// so it counts only in the last line that has it before the data, or else in the first such line.
std::optional<Rows> from_named_header(Rows rows, std::span<const std::string_view> names,
                                      std::size_t width) {
  const auto known = [&](const SampleRow& row) { return count_known(row, names); };
  const auto best = std::ranges::max_element(rows, {}, known);
  if (known(*best) > 1) return Rows{best, rows.end()};
  const auto data = first_data(rows, width);
  std::optional<Rows> found;
  for (auto row = rows.begin(); row != data; ++row) {
    if (known(*row) == 0 || row->written + 1 < width) continue;
    if (!found || (is_distinct_words(*row) && !is_comment(*row))) found = Rows{row, rows.end()};
  }
  const auto has_name = [&](const SampleRow& row) { return known(row) > 0; };
  if (!found && data != rows.end() && has_name(*data) &&
      std::none_of(data + 1, rows.end(), has_name)) {
    found = Rows{data, rows.end()};
  }
  return found;
}

// A title can be as wide as the table, so a later line of names wins over `top`.
Rows::iterator last_names_before_data(Rows rows, Rows::iterator top, std::size_t width) {
  const auto data = first_data(rows, width);
  if (data == rows.end()) return top;
  for (auto row = top; row != data; ++row) {
    const bool has_a_class = std::any_of(data, rows.end(), [&](const SampleRow& below) {
      return below.cells.back() == row->cells.back();
    });
    if (row->cells.size() >= width && is_distinct_words(*row) && !is_comment(*row) &&
        !has_a_class) {
      top = row;
    }
  }
  return top;
}

// Returns the rows from the header on, or from the first one of data.
Rows skip_title(Rows rows, std::span<const std::string_view> known_names, CsvLayout& layout) {
  layout.has_header = true;
  if (const auto named = from_named_header(rows, known_names, layout.width)) return *named;

  const auto is_full = [&](const SampleRow& row) { return row.cells.size() >= layout.width; };
  const auto first_full = std::ranges::find_if(rows, is_full);
  const auto top = last_names_before_data(rows, first_full, layout.width);
  if (top != first_full && !is_comment(*first_full)) {
    layout.doubt = "this line is taken as the header, and what is above it as a title";
  }
  if (starts_with_header({top, rows.end()})) return {top, rows.end()};
  const bool lacks_one_name = top != rows.begin() && layout.width > 2 &&
                              top[-1].written + 1 == layout.width &&
                              top[-1].cells.size() == top[-1].written && is_distinct_words(top[-1]);
  if (lacks_one_name && !is_comment(top[-1])) return {top - 1, rows.end()};

  layout.has_header = false;
  // With no header to mark the start, a short row that may be data stays, and is reported.
  const auto may_be_data = [&](const SampleRow& row) {
    return is_full(row) || is_number(row.cells[0]) || 2 * row.cells.size() > layout.width + 1;
  };
  return {std::ranges::find_if(rows, may_be_data), rows.end()};
}

// Words that all differ, or whole numbers that rise from 0 or 1.
bool starts_with_row_names(Rows body) {
  std::set<std::string> seen;
  std::optional<std::int64_t> last;
  return std::ranges::all_of(body, [&](const SampleRow& row) {
    if (!is_number(row.cells[0])) return seen.insert(row.cells[0]).second;
    const std::optional<std::int64_t> number = parse_integer(row.cells[0]);
    return (last || number <= 1) && std::exchange(last, number) < number;
  });
}

// R's write.table leaves out the cell above the names of the rows.
std::vector<std::string> names_in_header(Rows table, CsvLayout& layout) {
  std::vector<std::string> names = table[0].cells;
  if (table[0].written >= layout.width) return names;
  if (table[0].written + 1 < layout.width || !starts_with_row_names(table.subspan(1))) {
    throw InputError(locate(layout.path, table[0].offset),
                     fmt::format("the header has {} names, and the rows have {} cells",
                                 table[0].written, layout.width),
                     "name every column; if this line is a title, remove it");
  }
  layout.doubt = "the header lacks one name, so the first column is taken as names of the rows";
  names.insert(names.begin(), "");
  return names;
}

void choose_columns(Rows table, CsvLayout& layout) {
  std::vector<std::string> names;
  if (layout.has_header) names = names_in_header(table, layout);
  layout.width = std::max(layout.width, names.size());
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
      continue;
    }
    if (index == 0 && name.starts_with("# ")) name.erase(0, 2);
    layout.columns.push_back({std::move(name), index});
  }
}

// Semicolons come from countries where a point groups thousands, so there it needs proof.
void choose_decimal_mark(Rows rows, CsvLayout& layout) {
  bool point = false;
  bool comma = false;
  for (const SampleRow& row : rows) {
    for (const std::string& cell : row.cells) {
      if (!is_number(cell) || may_group_thousands(cell)) continue;
      point = point || cell.find('.') != std::string::npos;
      comma = comma || cell.find(',') != std::string::npos;
    }
  }
  layout.point_is_decimal = !comma && (point || layout.separator != ';');
  layout.comma_is_decimal = comma && !point;
}

void note_doubt(const SampleRow& top, CsvLayout& layout) {
  if (!top.cells[0].empty() && counts_from_zero(top.cells)) {
    layout.doubt =
        fmt::format("the row 0, 1, ... is taken as {}",
                    layout.has_header ? "pandas' column numbers; if it is data, add a header"
                                      : "data; if it is pandas' column numbers, remove it");
  }
  if (!layout.doubt.empty()) layout.doubt.insert(0, locate(layout.path, top.offset) + ": ");
}

}  // namespace

std::optional<std::size_t> CsvLayout::find(std::string_view name) const {
  const std::string key = folded(name);
  std::optional<std::size_t> found;
  for (const CsvColumn& column : columns) {
    if (key.empty() || folded(column.name) != key) continue;
    if (found) {
      throw InputError(locate(path, top_offset),
                       fmt::format("columns {} and {} are both named {}", *found + 1,
                                   column.index + 1, in_quotes(name)),
                       "rename or remove one of them");
    }
    found = column.index;
  }
  return found;
}

CsvLayout sniff_csv(const std::string& path, std::span<const std::string_view> known_names) {
  const std::vector<SampleLine> lines = read_sample(path);
  CsvLayout layout{.path = path};
  choose_separator(lines, layout);
  const std::vector<SampleRow> rows = split_sample(lines, layout.separator);
  if (rows.empty()) throw InputError(path, "the file holds no table", "check the path");

  const Rows table = skip_title(rows, known_names, layout);
  layout.top_offset = table[0].offset;
  choose_columns(table, layout);
  choose_decimal_mark(table, layout);
  note_doubt(table[0], layout);
  const Rows body = table.subspan(layout.has_header);
  layout.labels_start_with_hash =
      !body.empty() && std::ranges::all_of(body, [](const SampleRow& row) {
        return row.cells[0].starts_with('#') && !row.cells[0].starts_with("# ");
      });
  return layout;
}

}  // namespace dist::formats
