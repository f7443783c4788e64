#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "base/error.hpp"
#include "formats/text/numbers.hpp"
#include "formats/text/records.hpp"
#include "formats/text/sample.hpp"

namespace dist::formats {
namespace {

using Rows = std::span<const SampleRow>;

// The cells of a line, each compared with the column below it.
struct Evidence {
  int names = 0;                       // words above numbers
  int values = 0;                      // numbers and gaps above numbers
  int repeats = 0;                     // cells that come again among the words below them
  int others = 0;                      // cells that do not
  std::vector<std::size_t> strangers;  // the columns of those, if their other words repeat

  int data() const { return values + repeats; }
  bool is_header() const {
    if (names > 0) return names > values && names + std::ssize(strangers) >= repeats;
    return values == 0 && (repeats == 0 || std::ssize(strangers) > repeats);
  }
  bool is_data() const { return names == 0 && (values > 0 ? strangers.empty() : others == 0); }
};

Evidence weigh(const SampleRow& top, Rows below, const TableOptions& options,
               const LayoutHints& hints) {
  // Files that were joined repeat their header, which is no sign that its words are data.
  const bool skips_copies =
      6 * std::ranges::count(below, top.cells, &SampleRow::cells) < std::ssize(below);
  const auto is_gap = [&](const std::string& cell) {
    return may_mark_gap(cell) || is_marked(cell, options.missing);
  };
  const std::multiset<std::string_view> cells(top.cells.begin(), top.cells.end());
  Evidence seen;
  for (std::size_t column = 0; column < top.cells.size(); ++column) {
    const std::string& cell = top.cells[column];
    if (cell.empty()) continue;
    std::size_t numbers = 0;
    std::size_t words = 0;
    std::set<std::string_view> different;
    for (const SampleRow& row : below) {
      if (row.is_comment || column >= row.cells.size()) continue;
      const std::string& other = row.cells[column];
      if (is_value(other)) {
        ++numbers;
      } else if (!is_gap(other) && !(skips_copies && other == cell && row.cells == top.cells)) {
        ++words;
        different.insert(other);
      }
    }
    const bool is_known =
        is_gap(cell) || different.contains(cell) || std::ranges::count(hints.words, cell) > 0;
    // A mistyped number is no name, and nor is a mark that the line has twice.
    const bool may_be_mistyped =
        !is_known && !is_value(cell) &&
        (cell.find_first_of("0123456789+-<>$") == 0 || cells.count(cell) > 1);
    if (is_value(cell) ? numbers > 0 || words == 0
                       : numbers > 0 && numbers >= words && !may_be_mistyped) {
      ++(is_known || is_value(cell) ? seen.values : seen.names);
    } else {
      ++(is_known ? seen.repeats : seen.others);
      if (!is_known && words > 0 && 2 * different.size() <= words) seen.strangers.push_back(column);
    }
  }
  return seen;
}

// Looks past the sample, since the first row may be of a rare class.
bool come_again(const std::string& path, char separator, const SampleRow& top,
                std::vector<std::size_t> columns) {
  for (RecordReader reader(path, separator, top.end_offset); !columns.empty() && reader.next();) {
    const std::vector<std::string_view>& cells = reader.cut().cells();
    std::erase_if(columns, [&](auto j) { return j < cells.size() && cells[j] == top.cells[j]; });
  }
  return columns.empty();
}

// What pandas writes above columns that have no names: 0,1,2 or, with its index, ,0,1. A last
// column may then have been added by name.
bool counts_from_zero(const std::vector<std::string>& cells) {
  const std::size_t first = cells[0].empty() ? 1 : 0;
  const std::size_t end = cells.size() - (first == 1 && !is_value(cells.back()) ? 1 : 0);
  for (std::size_t i = first; i < end; ++i) {
    if (cells[i] != std::to_string(i - first)) return false;
  }
  return cells.size() > 1 && end > first;
}

// As years and wavelengths do.
bool has_rising_integers(const SampleRow& row) {
  const auto& cells = row.cells;
  return cells.size() > 2 && parse_integer(cells[0]) &&
         std::ranges::adjacent_find(cells, std::greater_equal{}, parse_integer) == cells.end();
}

// How many of the expected names a line has, without those that a row could have too.
std::size_t count_names(const SampleRow& row, const LayoutHints& hints) {
  std::set<std::string> cells;
  for (const std::string& cell : row.cells) cells.insert(folded_name(cell));
  return std::ranges::count_if(hints.names, [&](const std::string& name) {
    return !name.empty() && !is_value(name) && cells.contains(folded_name(name)) &&
           std::ranges::count(hints.words, name) == 0;
  });
}

// Such names count only all together.
bool has_only_names(const SampleRow& row, const LayoutHints& hints) {
  const std::set<std::string> cells(row.cells.begin(), row.cells.end());
  return cells.size() == row.cells.size() && cells.size() > 1 &&
         std::ranges::all_of(cells,
                             [&](auto& it) { return std::ranges::count(hints.names, it) > 0; });
}

// The line of words with most of the expected names, if it has several. A comment that lists the
// columns gives way to a real header.
Rows::iterator named_header(Rows rows, const LayoutHints& hints) {
  auto best = rows.end();
  std::pair<bool, std::size_t> most;
  for (auto row = rows.begin(); row != rows.end() && !hints.names.empty(); ++row) {
    if (std::ranges::any_of(row->cells, is_value)) continue;
    const std::pair score{!row->is_comment, count_names(*row, hints)};
    if (score.second < 2 || score <= most) continue;
    best = row;
    most = score;
  }
  return best;
}

}  // namespace

bool are_numbered(Rows rows) {
  std::int64_t next = !rows.empty() && rows[0].cells[0] == "1" ? 1 : 0;
  return std::ranges::all_of(rows, [&](const SampleRow& row) {
    return row.is_comment || row.cells[0] == std::to_string(next++);
  });
}

TableTop find_top(const std::string& path, const TableSample& sample, const TableOptions& options,
                  const LayoutHints& hints) {
  const Rows rows = sample.rows;
  const bool is_given = options.header == TableOptions::Header::present;
  const auto is_full = [&](const SampleRow& row) { return row.cells.size() >= sample.width; };
  const auto next_full = [&](Rows::iterator from) {
    return std::find_if(from, rows.end(), [&](auto& it) { return is_full(it) && !it.is_comment; });
  };
  const auto evidence = [&](Rows::iterator line) {
    return weigh(*line, {line + 1, rows.end()}, options, hints);
  };
  const auto header_at = [&](Rows::iterator line) { return TableTop{{line, rows.end()}, true}; };
  // With no header to mark the start, a short row that may be data stays, and is reported.
  const auto may_be_data = [&](const SampleRow& row) {
    return is_full(row) || is_value(row.cells[0]) || is_missing(row.cells[0]) ||
           2 * row.cells.size() > sample.width + 1 ||
           (row.written >= sample.width &&
            evidence(rows.begin() + (&row - rows.data())).repeats > 0);
  };
  const TableTop headless{{std::ranges::find_if(rows, may_be_data), rows.end()}};
  if (options.header == TableOptions::Header::absent) return headless;

  auto top = next_full(rows.begin());
  if (const auto named = named_header(rows, hints); named != rows.end()) {
    for (; top < named && !is_given; top = next_full(top + 1)) {
      const Evidence seen = weigh(*top, {named + 1, rows.end()}, options, hints);
      if (seen.is_header() || seen.names >= seen.data()) continue;
      throw InputError(
          locate(path, top->offset),
          fmt::format("this line is like a row of data, and the header is on line {}",
                      line_number(path, named->offset)),
          "move the header to the top; if all above it is a title, set header (--header true)");
    }
    return header_at(named);
  }
  if (top == rows.end()) return headless;

  // A line as wide as the table is a title only if it is set off from the names below it.
  Evidence seen = evidence(top);
  for (auto next = next_full(top + 1); next != rows.end(); next = next_full(top + 1)) {
    const Evidence second = evidence(next);
    const bool is_set_off = top->cells.size() > next->cells.size() ||
                            top->cells[0].starts_with('#') || (top->is_prose && !next->is_prose) ||
                            (next->follows_blank &&
                             (second.names > 0 || second.strangers.size() == next->cells.size()));
    if (second.data() > 0 || (second.names == 0 && (!is_set_off || second.strangers.empty())) ||
        (!is_given && seen.is_data()) || count_names(*top, hints) > count_names(*next, hints)) {
      break;
    }
    if (!is_set_off && !is_given && count_names(*next, hints) == 0) {
      throw InputError(
          locate(path, next->offset), "this is a second line of names",
          "remove one of the two; if the first is a title, set header (--header true)");
    }
    top = next;
    seen = second;
  }

  const bool may_be_pandas = counts_from_zero(top->cells);
  if (top != rows.begin() && seen.names == 0 && !seen.is_header()) {
    // R's write.table leaves out the cell above the rows' names, and numpy.savetxt writes its
    // header as a comment.
    const SampleRow& above = top[-1];
    const bool is_from_r = above.written + 1 == sample.width &&
                           above.cells.size() == above.written &&
                           (sample.width > 2 || count_names(above, hints) > 0);
    if (above.is_comment ? is_full(above) && seen.is_data() && evidence(top - 1).data() == 0
                         : is_from_r && std::ranges::none_of(above.cells, is_value)) {
      return header_at(top - 1);
    }
  }
  const Rows below(top + 1, rows.end());
  const auto has_name = [&](const SampleRow& row) { return count_names(row, hints) > 0; };
  if (is_given || (seen.is_header() && !(may_be_pandas && seen.values > 0)) ||
      (has_name(*top) && std::ranges::none_of(below, has_name)) || has_only_names(*top, hints) ||
      (may_be_pandas && (top->cells[0].empty() ? are_numbered(below) : !seen.strangers.empty()))) {
    return header_at(top);
  }
  constexpr std::size_t too_many_for_chance = 10;
  const bool may_be_names =
      may_be_pandas || (has_rising_integers(*top) && below.size() >= too_many_for_chance &&
                        std::ranges::none_of(below, has_rising_integers));
  const bool lacks_only_repeats =
      seen.names == 0 && (seen.values > 0 || seen.others == std::ssize(seen.strangers));
  if (!may_be_names && lacks_only_repeats &&
      come_again(path, sample.separator, *top, seen.strangers)) {
    return headless;
  }
  throw InputError(locate(path, top->offset), "this line may be a header, or a row of data",
                   "set header (--header true, or --header false)");
}

}  // namespace dist::formats
