#include "formats/text/header.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "core/error.hpp"
#include "formats/text/cells.hpp"
#include "formats/text/lines.hpp"
#include "formats/text/numbers.hpp"

namespace dist::formats {
namespace {

using Rows = std::span<const SampleRow>;

constexpr const char* title_doubt =
    "this line is taken as the header, and what is above it as a title";

bool is_value(std::string_view cell) { return parse_cell_number(cell) || truth_of(cell); }

// What the cells of a row say about it, each compared with the column below it.
struct Evidence {
  int names = 0;      // words above numbers
  int data = 0;       // numbers, missing cells, and words that come again in their column
  int strangers = 0;  // cells that never come again, above words that repeat as classes do
  int dashes = 0;     // which a row has for a gap, and a line of units for no unit
  std::size_t stranger_column = 0;
  std::vector<double> numbers;
};

Evidence weigh_first(Rows rows, const LayoutHints& hints) {
  // Files that were joined repeat their header, which is no sign that its words are data.
  constexpr std::ptrdiff_t least_rows_of_a_file = 6;
  const bool skips_copies =
      least_rows_of_a_file * std::ranges::count(rows, rows[0].cells, &SampleRow::cells) <=
      std::ssize(rows);
  Evidence evidence;
  for (std::size_t column = 0; column < rows[0].cells.size(); ++column) {
    const std::string& cell = rows[0].cells[column];
    if (cell.empty()) continue;
    std::size_t values = 0;
    std::multiset<std::string_view> words;
    for (const SampleRow& row : rows.subspan(1)) {
      if (column >= row.cells.size() || is_missing(row.cells[column])) continue;
      if (skips_copies && row.cells[column] == cell && row.cells == rows[0].cells) continue;
      if (is_value(row.cells[column])) {
        ++values;
      } else if (!row.is_comment) {
        words.insert(row.cells[column]);
      }
    }
    const bool is_class = std::ranges::count(hints.words, cell) > 0;
    const bool is_data = is_class || is_missing(cell) || words.contains(cell);
    if (!is_data && cell == "-") {
      ++evidence.dashes;
    } else if (!is_data && values == 0 && std::ranges::adjacent_find(words) != words.end()) {
      ++evidence.strangers;
      evidence.stranger_column = column;
    } else if (is_data || is_value(cell)) {
      ++evidence.data;
      evidence.numbers.push_back(parse_cell_number(cell).value_or(NAN));
    } else if (values > 0 && values >= words.size()) {
      ++evidence.names;
    }
  }
  return evidence;
}

// Years, wavelengths and the like: all different, and either whole or in order.
bool could_be_names(std::vector<double> numbers) {
  if (!std::ranges::all_of(numbers, [](double x) { return std::isfinite(x); })) return false;
  const bool is_regular =
      std::ranges::all_of(numbers, [](double x) { return x == std::trunc(x); }) ||
      std::ranges::is_sorted(numbers) || std::ranges::is_sorted(numbers, std::greater{});
  std::ranges::sort(numbers);
  return is_regular && std::ranges::adjacent_find(numbers) == numbers.end();
}

// Looks past the sample, since the first row may be of a rare class.
bool comes_again(const std::string& path, char separator, const SampleRow& top,
                 std::size_t column) {
  LineReader reader(path);
  CellSplitter splitter(separator);
  for (std::string_view line; reader.next_line(line);) {
    if (reader.offset_of(&line.front()) > top.last_offset && splitter.split(line) &&
        column < splitter.cells().size() && splitter.cells()[column] == top.cells[column]) {
      return true;
    }
  }
  return false;
}

// What pandas writes above columns that have no names: 0,1,2,3 or, with its index, ,0,1. A last
// column may have been added by name.
bool counts_from_zero(const std::vector<std::string>& cells) {
  const std::size_t first = cells[0].empty() ? 1 : 0;
  const std::size_t end = cells.size() - (first == 1 && !is_value(cells.back()) ? 1 : 0);
  for (std::size_t i = first; i < end; ++i) {
    if (cells[i] != std::to_string(i - first)) return false;
  }
  return cells.size() > 1;
}

// A name that is a number could be any row's cell, so such names count only all together.
bool has_only_names(const SampleRow& row, const LayoutHints& hints) {
  const std::set<std::string> cells(row.cells.begin(), row.cells.end());
  return cells.size() == row.cells.size() && cells.size() > 1 &&
         std::ranges::all_of(cells, [&](const std::string& cell) {
           return std::ranges::count(hints.names, cell) > 0;
         });
}

bool starts_with_header(const std::string& path, char separator, Rows rows,
                        const LayoutHints& hints, std::string& doubt) {
  const SampleRow& top = rows[0];
  Evidence seen = weigh_first(rows, hints);
  if (seen.names == 0) seen.data += seen.dashes;
  if (counts_from_zero(top.cells)) {
    if (top.cells[0].empty() || seen.strangers > 0) return true;
    const bool is_header = top.cells.size() >= 4 || has_only_names(top, hints);
    doubt = is_header ? "the row 0, 1, ... is taken as pandas' column numbers; if it is data, set "
                        "header (--header false)"
                      : "the row 0, 1, ... is taken as data; if it is pandas' column numbers, set "
                        "header (--header true)";
    return is_header;
  }
  if (has_only_names(top, hints)) return true;
  if (seen.data == 0 && !std::ranges::all_of(top.cells, is_value)) return true;
  const bool are_names = could_be_names(seen.numbers);
  if (seen.names > seen.data || (are_names && seen.names + seen.strangers > seen.data)) return true;
  if (seen.names == 0 && (seen.strangers == 0 || !are_names ||
                          comes_again(path, separator, top, seen.stranger_column))) {
    return false;
  }
  throw InputError(locate(path, top.offset),
                   "this line may be a header, or a row of data: some of its cells are like those "
                   "below them, and some are not",
                   "set header (--header true, or --header false)");
}

// How many of the expected names a row has, without those that are numbers.
std::size_t count_names(const SampleRow& row, const LayoutHints& hints) {
  std::set<std::string> cells;
  for (const std::string& cell : row.cells) cells.insert(folded_name(cell));
  return std::ranges::count_if(hints.names, [&](const std::string& name) {
    return !name.empty() && !is_value(name) && cells.contains(folded_name(name));
  });
}

// The row with most of the expected names, if it has several. A comment that lists the columns
// gives way to a real header.
Rows::iterator named_header(Rows rows, const LayoutHints& hints) {
  auto best = rows.end();
  std::pair<bool, std::size_t> most;
  for (auto row = rows.begin(); row != rows.end() && !hints.names.empty(); ++row) {
    const std::pair score{!row->is_comment, count_names(*row, hints)};
    if (score.second < 2 || score <= most) continue;
    best = row;
    most = score;
  }
  return best;
}

// What is above a header is passed over as a title, so it should not be like the rows below.
// Returns the offset of the first line that is.
std::optional<std::int64_t> data_above(Rows rows, Rows::iterator header, std::size_t width,
                                       const LayoutHints& hints) {
  std::vector<SampleRow> table(header, rows.end());
  for (const SampleRow& row : Rows(rows.begin(), header)) {
    if (row.is_comment || row.cells.size() != width) continue;
    table[0] = row;
    const Evidence seen = weigh_first(table, hints);
    const bool is_like_rows = seen.data > 1 || (seen.data == 1 && seen.strangers == 0);
    if (seen.names == 0 && is_like_rows && 2 * seen.data >= std::ssize(row.cells))
      return row.offset;
  }
  return std::nullopt;
}

}  // namespace

TableTop find_top(const std::string& path, const TableSample& sample, TableOptions::Header given,
                  const LayoutHints& hints) {
  const Rows rows = sample.rows;
  const auto is_full = [&](const SampleRow& row) { return row.cells.size() >= sample.width; };
  // With no header to mark the start, a short row that may be data stays, and is reported.
  const auto may_be_data = [&](const SampleRow& row) {
    return is_full(row) || is_value(row.cells[0]) || is_missing(row.cells[0]) ||
           2 * row.cells.size() > sample.width + 1;
  };
  TableTop headless{{std::ranges::find_if(rows, may_be_data), rows.end()}};
  if (given == TableOptions::Header::absent) return headless;
  if (const auto named = named_header(rows, hints); named != rows.end()) {
    const std::optional<std::int64_t> lost = data_above(rows, named, sample.width, hints);
    if (lost && given != TableOptions::Header::present) {
      throw InputError(
          locate(path, *lost),
          fmt::format("this line is like a row of data, and the header is on line {}",
                      line_number(path, named->offset)),
          "move the header to the top; if all above it is a title, set header (--header true)");
    }
    return {{named, rows.end()}, true, lost ? title_doubt : ""};
  }

  // A title can be as wide as the table, so the last line of words above the data is the header.
  // A comment is one only for want of another, as numpy.savetxt writes it.
  const auto first_full = std::ranges::find_if(rows, is_full);
  auto top = first_full;
  auto data = first_full;
  for (bool is_named = false; data != rows.end(); ++data) {
    if (!is_full(*data) || (data->is_comment && !top->is_comment)) continue;
    const Evidence seen = weigh_first({data, rows.end()}, hints);
    const bool is_data =
        2 * seen.data >= std::ssize(data->cells) || (seen.data > 0 && seen.names == 0);
    if (is_data && data->is_comment) continue;
    if (is_data) break;
    const bool has_name = count_names(*data, hints) > 0;
    const bool are_words = seen.data == 0 && (seen.names > 0 || data == first_full);
    if (top->is_comment || (are_words && (has_name || !is_named))) top = data;
    is_named = is_named || (has_name && !data->is_comment);
  }
  if (top->is_comment && data != rows.end() && weigh_first({top, rows.end()}, hints).data > 0) {
    top = data;
  }

  TableTop found{{top, rows.end()}, true};
  if (top != first_full && !first_full->is_comment) {
    found.doubt = title_doubt;
  }
  // R's write.table leaves out the cell above the names of the rows.
  if (top != rows.begin() && top == data && !top[-1].is_comment &&
      top[-1].written + 1 == sample.width && top[-1].cells.size() == top[-1].written &&
      (sample.width > 2 || count_names(top[-1], hints) > 0) &&
      std::ranges::none_of(top[-1].cells, is_value)) {
    return {{top - 1, rows.end()}, true};
  }
  const auto has_name = [&](const SampleRow& row) { return count_names(row, hints) > 0; };
  if (given == TableOptions::Header::present ||
      (has_name(*top) && std::none_of(top + 1, rows.end(), has_name)) ||
      starts_with_header(path, sample.separator, found.rows, hints, found.doubt)) {
    return found;
  }
  headless.doubt = found.doubt;
  return headless;
}

}  // namespace dist::formats
