#include "base/error.hpp"
#include "base/strings.hpp"
#include "formats/text/lines.hpp"
#include "learn/data/rows.hpp"

namespace dist::formats {
namespace {

// Whether at least half of a line's words are INDEX:VALUE. Times of day and Vowpal Wabbit's
// NAME:VALUE count only where nothing else suggests a table.
bool is_sparse_row(std::string_view line, bool suggests_table) {
  int words = 0;
  int entries = 0;
  for (std::size_t start = 0; start < line.size();) {
    const std::size_t end = std::min(line.find_first_of(" \t,;|\"", start), line.size());
    const std::string_view word = line.substr(start, end - start);
    start = end + 1;
    words += !word.empty();
    const std::size_t colon = word.find(':');
    if (colon == word.npos) continue;
    const std::string_view index = word.substr(0, colon);
    const std::string_view value = word.substr(colon + 1);
    const bool is_time = colon <= 2 && value.size() >= 2 && '0' <= value[0] && value[0] <= '5' &&
                         parse_integer(value.substr(1, 1)) &&
                         (value.size() == 2 || value[2] == ':');
    entries += index == "qid" || (parse_integer(index) ? !(is_time && suggests_table)
                                                       : !suggests_table && parse_number(value));
  }
  return entries > 0 && 2 * entries >= words;
}

}  // namespace

std::optional<bool> is_table(const std::string& path, const TableOptions& options) {
  std::string name = lowercase(path);
  if (name.ends_with(".gz")) name.resize(name.size() - 3);
  const bool is_named_so = name.ends_with(".csv") || name.ends_with(".tsv") ||
                           options.separator != TableOptions::automatic;
  constexpr int lines_to_judge = 20;
  LineReader reader(path);
  int sparse = 0;
  int dense = 0;
  std::string_view line;
  for (int seen = 0; seen < lines_to_judge && reader.next_line(line);) {
    line = trimmed(line.substr(0, line.find(" #")));
    if (line.empty() || line.starts_with('#')) continue;
    ++seen;
    if (is_sparse_row(line, is_named_so || line.find_first_of(",;") != line.npos)) {
      ++sparse;
    } else if (is_named_so || line.find_first_of(",;|\t ") != line.npos) {
      ++dense;
    }
  }
  if (sparse + dense == 0 && !is_named_so) return std::nullopt;
  return dense > sparse || (dense == sparse && is_named_so);
}

void read_rows(const std::string& path, const InputForm& form, const DataOptions& options,
               RowSink& sink) {
  if (is_table(path, options.layout) == !form) {
    throw InputError(path,
                     form ? "this is a LIBSVM file, and the training data is a table"
                          : "this is a table, and the training data is in LIBSVM form",
                     "save both in one form");
  }
  sink.label_range = options.label_range;
  form ? read_table(path, *form, options, sink) : read_libsvm(path, sink);
}

}  // namespace dist::formats
