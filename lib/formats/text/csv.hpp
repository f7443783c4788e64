#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "formats/text/cells.hpp"
#include "formats/text/layout.hpp"
#include "formats/text/lines.hpp"

namespace dist::formats {

// The rows of part `part` of `parts` of a table. Blank rows and # comments are passed over; a row
// of another width is an error. A cell cannot span lines, since a rank starts in mid-file.
class CsvReader {
 public:
  explicit CsvReader(CsvLayout layout, int part = 0, int parts = 1);

  // From now on a row of empty cells is a row, for output that must line up with the input.
  void keep_empty_rows() { keeps_empty_rows_ = true; }
  // From now on a row may start with #N/A, which is no comment.
  void take_missing_cells() { takes_missing_cells_ = true; }

  bool next_row();
  double progress() const { return lines_.progress(); }

  std::string_view cell(std::size_t index) const { return splitter_.cells()[index]; }
  // These refuse an empty cell, and one that is not a finite number.
  std::string_view text(std::size_t index) const;
  double number(std::size_t index) const;
  // Nothing for a cell that is not a number. It may be infinite or NaN.
  std::optional<double> try_number(std::size_t index) const;

  // Of the current row, for locate().
  std::int64_t offset() const { return lines_.offset_of(&line_.front()); }
  // Throws an InputError that names the line and the column.
  [[noreturn]] void refuse(std::size_t index, std::string_view cause,
                           std::string_view remedy) const;

 private:
  void check_is_no_header(std::size_t filled) const;
  void check_empty_columns() const;
  bool may_be_lost_row() const;
  void check_no_blank_line();

  CsvLayout layout_;
  LineReader lines_;
  CellSplitter splitter_;
  std::string_view line_;
  bool keeps_empty_rows_ = false;
  bool takes_missing_cells_ = false;
  std::int64_t previous_end_ = -1;
};

}  // namespace dist::formats
