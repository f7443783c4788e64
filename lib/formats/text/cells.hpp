#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace dist::formats {

// Cuts a line of CSV into cells, without their quotes and surrounding spaces.
class CellSplitter {
 public:
  explicit CellSplitter(char separator) : separator_(separator) {}

  // False when a quote is not closed, or text follows its end. The cells last until the next call.
  bool split(std::string_view line);
  const std::vector<std::string_view>& cells() const { return cells_; }
  // How many cells there are without the empty ones at the end.
  std::size_t width() const;

 private:
  bool take_quoted_cell(std::string_view& rest);

  char separator_;
  std::vector<std::string_view> cells_;
  std::string unquoted_;
};

// A number with a decimal point or a decimal comma. It may be infinite or NaN.
std::optional<double> parse_cell_number(std::string_view cell);

// pandas writes its dummy columns as True and False, and spreadsheets as TRUE and FALSE.
std::optional<bool> truth_of(std::string_view cell);

// Whether the one mark in a number could as well group thousands, as in 1,250 or 12.500.
bool may_group_thousands(std::string_view number);

// Appends a cell of comma-separated text, quoted if it must be. One that a spreadsheet would run
// as a formula gets a leading apostrophe.
void append_text_cell(std::string& line, std::string_view text);

}  // namespace dist::formats
