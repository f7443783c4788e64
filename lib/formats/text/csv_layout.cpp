#include <fmt/core.h>

#include <algorithm>
#include <cctype>
#include <map>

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
    if (splitter.width() > 0) rows.push_back({{first, first + splitter.width()}, line.offset});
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

// What pandas writes above columns that have no names: 0,1,2,3 or, with its index, ,0,1.
bool numbers_the_columns(const std::vector<std::string>& cells) {
  const std::size_t first = cells[0].empty() ? 1 : 0;
  for (std::size_t i = first; i < cells.size(); ++i) {
    if (cells[i] != std::to_string(i - first)) return false;
  }
  return first == 1 || cells.size() >= 4;
}

// One word among numbers is a bad cell to report, and no reason to drop the row as a header.
bool starts_with_header(Rows rows) {
  const std::vector<std::string>& top = rows[0].cells;
  if (numbers_the_columns(top)) return true;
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

// Returns the rows from the header on, or from the first one of data.
Rows skip_title(Rows rows, std::span<const std::string_view> known_names, CsvLayout& layout) {
  const auto known = [&](const SampleRow& row) { return count_known(row, known_names); };
  if (const auto best = std::ranges::max_element(rows, {}, known); known(*best) > 0) {
    layout.has_header = true;
    return {best, rows.end()};
  }
  const auto is_full = [&](const SampleRow& row) { return row.cells.size() >= layout.width; };
  const Rows table{std::ranges::find_if(rows, is_full), rows.end()};
  layout.has_header = starts_with_header(table);
  if (layout.has_header) return table;

  // With no header to mark the start, a short row that may be data stays, and is reported.
  const auto may_be_data = [&](const SampleRow& row) {
    return is_full(row) || is_number(row.cells[0]) || 2 * row.cells.size() > layout.width + 1;
  };
  return {std::ranges::find_if(rows, may_be_data), rows.end()};
}

void choose_columns(Rows table, CsvLayout& layout) {
  if (layout.has_header) layout.width = std::max(layout.width, table[0].cells.size());
  for (std::size_t index = 0; index < layout.width; ++index) {
    const auto fills = [&](const SampleRow& row) {
      return index < row.cells.size() && !row.cells[index].empty();
    };
    std::string name = layout.has_header && fills(table[0]) ? table[0].cells[index] : "";
    const bool is_index =
        layout.has_header && ((index == 0 && name.empty()) || name.starts_with("Unnamed: 0"));
    if (is_index || std::ranges::none_of(table, fills)) continue;
    if (index == 0 && name.starts_with("# ")) name.erase(0, 2);
    layout.columns.push_back({std::move(name), index});
  }
}

bool uses_decimal_comma(Rows rows) {
  bool comma = false;
  for (const SampleRow& row : rows) {
    for (const std::string& cell : row.cells) {
      if (!is_number(cell) || may_group_thousands(cell)) continue;
      if (cell.find('.') != std::string::npos) return false;
      comma = comma || cell.find(',') != std::string::npos;
    }
  }
  return comma;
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
  layout.decimal_comma = uses_decimal_comma(table);
  const Rows body = table.subspan(layout.has_header);
  layout.labels_start_with_hash =
      !body.empty() && std::ranges::all_of(body, [](const SampleRow& row) {
        return row.cells[0].starts_with('#') && !row.cells[0].starts_with("# ");
      });
  return layout;
}

}  // namespace dist::formats
