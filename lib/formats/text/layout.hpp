#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "formats/text/options.hpp"

namespace dist::formats {

struct CsvColumn {
  std::string name;       // empty without a header
  std::size_t index = 0;  // among a line's cells, from 0
};

// How a table was saved. Every rank works it out alike, from the first lines.
struct CsvLayout {
  std::string path;
  char separator = ',';
  char given_decimal = TableOptions::automatic;
  // Whether the other numbers show that 1.250, or 1,250, is one and a quarter.
  bool point_is_decimal = true;
  bool comma_is_decimal = false;
  bool labels_start_with_hash = false;
  bool starts_with_words = false;  // the first column holds them
  bool has_numbers = false;
  bool has_header = false;
  std::vector<std::string> header;  // its cells, unless a row of numbers could equal them
  std::size_t width = 0;            // cells in a row
  std::vector<CsvColumn> columns;   // without row names, and without unnamed empty columns
  std::vector<std::size_t> empty_columns;
  std::int64_t top_offset = 0;       // of the header, or of the first row where there is none
  std::int64_t body_offset = 0;      // lines that start before this are not rows
  std::vector<std::string> missing;  // the user's marks

  // The index of the column with this name, whatever its letter case, spaces, '_', '-' and '.'.
  // Two such columns are an error.
  std::optional<std::size_t> find(std::string_view name) const;
  // The same for what a user typed, which may also be a column's number from 1.
  std::optional<std::size_t> find_name_or_number(std::string_view typed) const;
  // Throws an InputError that points at the header, or at the first row.
  [[noreturn]] void refuse(std::string_view cause, std::string_view remedy) const;
  // "its columns are 'a', 'b'", for a message.
  std::string describe_columns() const;
  TableReading reading(std::int64_t rows,
                       const std::function<std::string(std::size_t index)>& role_of) const;
};

// Finds the separator, the decimal mark and the header, and passes over a title. Where the file
// could be read in two ways, it throws an InputError that names the key that settles it.
CsvLayout read_layout(const std::string& path, const TableOptions& options = {},
                      const LayoutHints& hints = {});

}  // namespace dist::formats
