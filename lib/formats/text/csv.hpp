#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "formats/text/cells.hpp"
#include "formats/text/lines.hpp"

namespace dist::formats {

struct CsvColumn {
  std::string name;       // empty without a header
  std::size_t index = 0;  // among a line's cells, from 0
};

// How a table was saved. Every rank works it out alike, from the first lines.
struct CsvLayout {
  std::string path;
  char separator = ',';
  // Whether the other numbers show that 1.250, or 1,250, is one and a quarter.
  bool point_is_decimal = true;
  bool comma_is_decimal = false;
  bool labels_start_with_hash = false;
  bool has_header = false;
  std::size_t width = 0;           // cells in a row
  std::vector<CsvColumn> columns;  // without pandas' index column, and unnamed empty ones
  std::vector<std::size_t> empty_columns;
  std::int64_t top_offset = 0;  // of the header, or of the first row where there is none
  std::string doubt;            // a warning, if the first row could be read the other way

  // The index of the column with this name, whatever its letter case, spaces, '_' and '-'.
  // Two such columns are an error.
  std::optional<std::size_t> find(std::string_view name) const;
};

// Finds the separator (comma, semicolon, tab or bar), passes over a title, and takes the line
// that has most of `known_names` as the header. Failing that, a header is words above numbers.
CsvLayout sniff_csv(const std::string& path, std::span<const std::string_view> known_names = {});

// The rows of part `part` of `parts` of a table. Blank rows and # comments are passed over; a row
// of another width is an error. A cell cannot span lines, since a rank starts in mid-file.
class CsvReader {
 public:
  explicit CsvReader(CsvLayout layout, int part = 0, int parts = 1);

  bool next_row();
  double progress() const { return lines_.progress(); }

  std::string_view cell(std::size_t index) const { return splitter_.cells()[index]; }
  // These refuse an empty cell, and one that is not a finite number.
  std::string_view text(std::size_t index) const;
  double number(std::size_t index) const;

  // Of the current row, for locate().
  std::int64_t offset() const { return lines_.offset_of(&line_.front()); }
  // Throws an InputError that names the line and the column.
  [[noreturn]] void refuse(std::size_t index, std::string_view cause,
                           std::string_view remedy) const;

 private:
  void check_empty_columns() const;

  CsvLayout layout_;
  LineReader lines_;
  CellSplitter splitter_;
  std::string_view line_;
};

}  // namespace dist::formats
