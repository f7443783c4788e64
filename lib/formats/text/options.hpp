#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace dist::formats {

// What the user said about a table. What is unset is read from the table, if that is unambiguous.
struct TableOptions {
  static constexpr char automatic = '\0';
  enum class Header { automatic, present, absent };

  char separator = automatic;  // ' ' stands for any run of spaces and tabs
  char decimal = automatic;
  Header header = Header::automatic;
  std::vector<std::string> missing;  // further marks for a missing cell
};

// What the caller expects of a table, which can settle what the file alone would not.
struct LayoutHints {
  std::vector<std::string> names;  // that the header is likely to have
  std::vector<std::string> words;  // that rows are likely to have, such as a model's classes
  bool may_be_one_column = false;
  bool has_decimal_comma = false;  // a table like it had, so that a point may group thousands
};

// How a table was read, for the user and for the manifest.
struct TableReading {
  struct Column {
    std::string name;  // "column 3" if it has none
    std::string role;  // "state", "label", "feature", "unused", ...
  };

  std::string path;
  std::string separator;  // as the key is spelled, or "none" for a single column
  char decimal = '.';
  std::optional<std::int64_t> header_line;
  std::int64_t rows = 0;
  std::vector<Column> columns;

  // a.csv: separator ';', decimal ',', header on line 1, 24 rows; feature: x, y; label: kind
  std::string line() const;
};

}  // namespace dist::formats
