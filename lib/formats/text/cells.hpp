#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace dist::formats {

enum class Quotes {
  closed,
  open,   // the line ends inside a quoted cell
  stray,  // text follows a closing quote
};

// Cuts a line of CSV into cells, without their quotes and surrounding spaces.
class CellSplitter {
 public:
  static constexpr char no_separator = '\n';

  // The separator ' ' stands for any run of spaces and tabs.
  explicit CellSplitter(char separator) : separator_(separator) {}

  // The cells last until the next call.
  Quotes split(std::string_view line);
  const std::vector<std::string_view>& cells() const { return cells_; }
  // How many cells there are without the empty ones at the end.
  std::size_t width() const;

 private:
  std::size_t cell_length(std::string_view rest) const;
  Quotes take_quoted_cell(std::string_view& rest);

  char separator_;
  std::vector<std::string_view> cells_;
  std::string unquoted_;
};

// A number with a decimal point or a decimal comma. It may be infinite or NaN.
std::optional<double> parse_cell_number(std::string_view cell);

// A number whose decimal mark is `decimal`. The other mark may group its thousands.
std::optional<double> parse_grouped_number(std::string_view cell, char decimal);
inline bool is_grouped_number(std::string_view cell) {
  return parse_grouped_number(cell, '.') || parse_grouped_number(cell, ',');
}

// Empty, or one of the marks that tools write for a missing value: NA, N/A, NaN, null, ?, ...
bool is_missing(std::string_view cell);
// One of the user's marks, or the same number as one of them.
bool is_marked(std::string_view cell, const std::vector<std::string>& marks);
// Missing, or a word that people write for that and for other things too: -, None, unknown, ...
bool may_mark_gap(std::string_view cell);

// A number, true or false.
bool is_value(std::string_view cell);

inline bool starts_as_comment(std::string_view line) {
  return line.starts_with("# ") || line.starts_with("## ");
}

// A column's name without letter case, spaces, '_', '-' and '#', and without points unless kept.
std::string folded_name(std::string_view name, bool keep_points = false);

// What labels that are likely to mean one thing have in common. They are the same number, or
// differ only in letter case, '_' for a space, or a final full stop.
std::string outline_of(std::string_view label);

// pandas writes its dummy columns as True and False, and spreadsheets as TRUE and FALSE.
std::optional<bool> truth_of(std::string_view cell);

// Whether the one mark in a number could as well group thousands, as in 1,250 or 12.500.
bool may_group_thousands(std::string_view number);

// Appends a cell of comma-separated text, quoted if it must be. One that a spreadsheet would run
// as a formula gets a leading apostrophe.
void append_text_cell(std::string& line, std::string_view text);

}  // namespace dist::formats
