#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>

#include "formats/text/layout.hpp"
#include "formats/text/records.hpp"

namespace dist::formats {

// The rows of a piece of a table. Blank rows and # comments are passed over; a row of another
// width is an error.
class CsvReader {
 public:
  // In a table of examples, a row may start with #N/A. For predictions, which must line up with
  // the input, a row of empty cells is a row too.
  enum class Use { other, examples, predictions };

  explicit CsvReader(CsvLayout layout, TablePiece piece = {}, Use use = Use::other);

  bool next_row();
  double progress() const { return records_.progress(); }

  // In NFC, and NA for one of the user's marks. It refuses a cell that is not UTF-8.
  std::string_view cell(std::size_t index) const {
    return is_plain_ ? as_written(index) : prepared(index);
  }
  std::string_view as_written(std::size_t index) const { return records_.cut().cells()[index]; }
  // These refuse an empty cell, and one that is not a finite number.
  std::string_view text(std::size_t index) const;
  double number(std::size_t index) const;
  // Nothing for a cell that is not a number. It may be infinite or NaN.
  std::optional<double> try_number(std::size_t index) const;

  // Of the current row, for locate().
  std::int64_t offset() const { return records_.offset(); }
  // Throws an InputError that names the line and the column.
  [[noreturn]] void refuse(std::size_t index, std::string_view cause,
                           std::string_view remedy) const;

 private:
  std::string_view prepared(std::size_t index) const;
  bool is_comment(bool fits) const;
  void check_row(std::size_t filled) const;
  [[noreturn]] void refuse_row(std::string_view cause, std::string_view remedy) const;

  CsvLayout layout_;
  Use use_;
  RecordReader records_;
  bool is_plain_ = true;  // the row's cells need no preparing
  // Labels repeat, and a look-up is far cheaper than normalising.
  mutable std::unordered_map<std::string, std::string> normal_forms_;
  bool is_first_ = true;
};

}  // namespace dist::formats
