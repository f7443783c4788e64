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

bool has_number(const SampleRow& row) { return std::ranges::any_of(row.cells, is_number); }

bool is_distinct_words(const SampleRow& row) {
  return !has_number(row) &&
         std::set(row.cells.begin(), row.cells.end()).size() == row.cells.size();
}

// What pandas writes above columns that have no names: 0,1,2,3 or, with its index, ,0,1.
bool counts_from_zero(const std::vector<std::string>& cells) {
  const std::size_t first = cells[0].empty() ? 1 : 0;
  for (std::size_t i = first; i < cells.size(); ++i) {
    if (cells[i] != std::to_string(i - first)) return false;
  }
  return true;
}

// One word among numbers is a bad cell to report, and no reason to drop the row as a header.
bool starts_with_header(Rows rows) {
  const std::vector<std::string>& top = rows[0].cells;
  if (counts_from_zero(top)) return top[0].empty() || top.size() >= 4;
  int words = 0;
  int numbers = 0;
  for (std::size_t i = 0; i < top.size(); ++i) {
    if (is_number(top[i])) {
      ++numbers;
    } else if (!top[i].empty()) {
      words += rows.size() == 1 || (i < rows[1].cells.size() && is_number(rows[1].cells[i]));
    }
  }
  return numbers == 0 || words >= numbers;
}

// Several names mark a header anywhere. A single one may also be a word of the title, or a cell
// further down, so it counts only in the last line that has it before the data.
std::optional<Rows> from_named_header(Rows rows, std::span<const std::string_view> names,
                                      std::size_t width) {
  const auto known = [&](const SampleRow& row) { return count_known(row, names); };
  const auto best = std::ranges::max_element(rows, {}, known);
  if (known(*best) > 1) return Rows{best, rows.end()};
  std::optional<Rows> found;
  for (auto row = rows.begin(); row != rows.end(); ++row) {
    if (known(*row) > 0 && row->written + 1 >= width) found = Rows{row, rows.end()};
    if (row->cells.size() >= width && has_number(*row)) break;
  }
  return found;
}

// Returns the rows from the header on, or from the first one of data.
Rows skip_title(Rows rows, std::span<const std::string_view> known_names, CsvLayout& layout) {
  layout.has_header = true;
  if (const auto named = from_named_header(rows, known_names, layout.width)) return *named;

  const auto is_full = [&](const SampleRow& row) { return row.cells.size() >= layout.width; };
  auto top = std::ranges::find_if(rows, is_full);
  // A title can be as wide as the table.
  const auto numbers = std::find_if(top, rows.end(), has_number);
  if (numbers != top && numbers != rows.end() && is_full(numbers[-1]) &&
      is_distinct_words(numbers[-1])) {
    top = numbers - 1;
  }
  if (starts_with_header({top, rows.end()})) return {top, rows.end()};
  const bool lacks_one_name = top != rows.begin() && layout.width > 2 &&
                              top[-1].written + 1 == layout.width &&
                              top[-1].cells.size() == top[-1].written && is_distinct_words(top[-1]);
  if (lacks_one_name && !top[-1].cells[0].starts_with('#')) return {top - 1, rows.end()};

  layout.has_header = false;
  // With no header to mark the start, a short row that may be data stays, and is reported.
  const auto may_be_data = [&](const SampleRow& row) {
    return is_full(row) || is_number(row.cells[0]) || 2 * row.cells.size() > layout.width + 1;
  };
  return {std::ranges::find_if(rows, may_be_data), rows.end()};
}

// Words that all differ, or whole numbers that rise.
bool starts_with_row_names(Rows body) {
  std::set<std::string> seen;
  std::optional<std::int64_t> last;
  return std::ranges::all_of(body, [&](const SampleRow& row) {
    if (!is_number(row.cells[0])) return seen.insert(row.cells[0]).second;
    const std::optional<std::int64_t> number = parse_integer(row.cells[0]);
    return std::exchange(last, number) < number;
  });
}

// R's write.table leaves out the cell above the names of the rows.
std::vector<std::string> names_in_header(Rows table, const CsvLayout& layout) {
  std::vector<std::string> names = table[0].cells;
  if (table[0].written >= layout.width) return names;
  if (table[0].written + 1 < layout.width || !starts_with_row_names(table.subspan(1))) {
    throw InputError(locate(layout.path, table[0].offset),
                     fmt::format("the header has {} names, and the rows have {} cells",
                                 table[0].written, layout.width),
                     "name every column; if this line is a title, remove it");
  }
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
    if (layout.has_header && ((index == 0 && name.empty()) || name.starts_with("Unnamed: 0"))) {
      continue;
    }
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

std::string doubt_about(const SampleRow& top, const CsvLayout& layout) {
  if (top.cells[0].empty() || !counts_from_zero(top.cells)) return {};
  return fmt::format("{}: the row 0, 1, ... is taken as {}", locate(layout.path, top.offset),
                     layout.has_header ? "pandas' column numbers; if it is data, add a header"
                                       : "data; if it is pandas' column numbers, remove it");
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
  layout.doubt = doubt_about(table[0], layout);
  const Rows body = table.subspan(layout.has_header);
  layout.labels_start_with_hash =
      !body.empty() && std::ranges::all_of(body, [](const SampleRow& row) {
        return row.cells[0].starts_with('#') && !row.cells[0].starts_with("# ");
      });
  return layout;
}

}  // namespace dist::formats
