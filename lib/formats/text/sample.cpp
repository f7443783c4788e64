#include "formats/text/sample.hpp"

#include <algorithm>
#include <map>
#include <ranges>
#include <utility>

#include "base/error.hpp"
#include "formats/text/records.hpp"
#include "formats/text/unicode.hpp"

namespace dist::formats {
namespace {

constexpr std::size_t sample_lines = 200;
constexpr std::size_t sample_bytes = 1 << 20;

struct Cut : TableSample {
  double agreeing = 0;      // the share of the rows that have the usual width, which is above 1
  std::size_t numbers = 0;  // cells of those rows
  std::optional<std::int64_t> open_quote;  // the first that took in the lines below it
};

Cut cut_lines(const std::string& path, char separator) {
  Cut cut{{.separator = separator}};
  std::vector<SampleRow>& rows = cut.rows;
  RecordReader reader(path, separator);
  CellSplitter splitter(separator);
  std::map<std::size_t, std::pair<double, std::size_t>> lines_and_numbers;
  bool is_after_blank = false;
  for (std::size_t bytes = 0;
       rows.size() < sample_lines && (bytes < sample_bytes || rows.size() < 3) && reader.next();) {
    std::string_view text = reader.text();
    if (text.starts_with("# ")) text.remove_prefix(2);  // as numpy.savetxt starts its header
    const bool well_quoted = splitter.split(text) == Quotes::closed;
    const std::span cells = std::span(splitter.cells()).first(splitter.width());
    if (!well_quoted && reader.spans_lines() && !cut.open_quote) cut.open_quote = reader.offset();
    const bool is_blank = cells.empty() || text.find_first_not_of(" \t,;|\"") == text.npos;
    const bool follows_blank =
        std::exchange(is_after_blank, is_blank) || reader.follows_blank_line();
    if (is_blank) continue;
    bytes += text.size();
    const bool quotes_all = std::ranges::count(text, '"') >= 2 * std::ssize(cells);
    rows.push_back({.written = splitter.cells().size(),
                    .offset = reader.offset(),
                    .end_offset = reader.end_offset(),
                    .is_comment = starts_as_comment(reader.text()),
                    .is_prose = text.find(", ") != text.npos && text.find(", ") == text.find(','),
                    .follows_blank = follows_blank,
                    .quotes_first_number_only = text.starts_with('"') && !quotes_all});
    for (const std::string_view cell : cells) {
      rows.back().cells.push_back(normalized(cell).value_or(std::string(cell)));
    }
    if (!well_quoted || splitter.cells().size() == 1) continue;
    auto& [count, numbers] = lines_and_numbers[cells.size()];
    count += cells.size() > 1 ? 1 : 0;
    numbers += std::ranges::count_if(cells, [](std::string_view cell) {
      return !cell.ends_with(',') && parse_cell_number(cell).has_value();
    });
  }
  for (const auto& [width, counts] : lines_and_numbers) {
    if (counts.first == 0 || counts.first < cut.agreeing) continue;
    cut.width = width;
    std::tie(cut.agreeing, cut.numbers) = counts;
  }
  cut.agreeing /= std::max<double>(1, std::ssize(rows));
  return cut;
}

// Decimal commas can be as regular as the separator, so the comma loses a tie. Spaces are common
// inside cells, so they must also bring out more numbers.
Cut best_cut(const std::string& path) {
  Cut best;
  for (const char separator : {',', '|', ';', '\t'}) {
    Cut cut = cut_lines(path, separator);
    if (cut.agreeing >= best.agreeing) best = std::move(cut);
  }
  Cut spaced = cut_lines(path, ' ');
  return spaced.agreeing >= best.agreeing && spaced.numbers > best.numbers ? spaced : best;
}

// The first line such as 2,5, if the lines are each one number, below at most one name.
const SampleRow* find_lone_comma(const std::vector<SampleRow>& lines) {
  const SampleRow* found = nullptr;
  for (const SampleRow& row : std::views::reverse(lines)) {
    const std::string& text = row.cells[0];
    if (row.is_comment || text.starts_with('#') || is_missing(text)) continue;
    const bool has_comma = text.find(',') != std::string::npos;
    if (!parse_cell_number(text)) return has_comma ? nullptr : found;
    if (has_comma) found = &row;
  }
  return found;
}

}  // namespace

TableSample sample_table(const std::string& path, const TableOptions& options,
                         bool may_be_one_column) {
  Cut cut = options.separator == TableOptions::automatic ? best_cut(path)
                                                         : cut_lines(path, options.separator);
  if (cut.open_quote && (cut.agreeing > 0 || cut.rows.empty())) {
    throw InputError(locate(path, *cut.open_quote), bad_quotes, bad_quotes_remedy);
  }
  if (cut.rows.empty()) throw InputError(path, "the file holds no table", "check the path");
  if (options.separator != TableOptions::automatic) return cut;

  if (cut.agreeing > 0 && !may_be_one_column) return cut;
  TableSample whole_lines = cut_lines(path, CellSplitter::no_separator);
  const SampleRow* lone = cut.separator == ',' ? find_lone_comma(whole_lines.rows) : nullptr;
  if (lone != nullptr && options.decimal == TableOptions::automatic) {
    throw InputError(
        locate(path, lone->offset),
        in_quotes(lone->cells[0]) + " may be two cells, or one number with a decimal comma",
        "set decimal (--decimal ,) for one number, or separator (--separator ,)");
  }
  const bool cuts_title_only = cut.agreeing < 0.5 && cut.rows.back().written == 1;
  if (cut.agreeing == 0 || cuts_title_only || (lone != nullptr && options.decimal == ','))
    return whole_lines;
  return cut;
}

}  // namespace dist::formats
