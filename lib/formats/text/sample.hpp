#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "formats/text/options.hpp"

namespace dist::formats {

struct SampleRow {
  std::vector<std::string> cells;  // in NFC; at least one, and none empty at the end
  std::size_t written = 0;         // how many cells there are with those
  std::int64_t offset = 0;
  std::int64_t end_offset = 0;
  bool is_comment = false;                // it starts with "# " or "## "
  bool is_prose = false;                  // a space follows its first comma
  bool follows_blank = false;             // there is a blank line or row above it
  bool quotes_first_number_only = false;  // as R quotes the name of a row
};

// The first rows of a table that are not blank, cut into cells.
struct TableSample {
  char separator = ',';
  std::size_t width = 1;  // of most rows
  std::vector<SampleRow> rows;
};

// Unless `options` gives the separator, it is the one that cuts most lines into equally many cells.
TableSample sample_table(const std::string& path, const TableOptions& options,
                         bool may_be_one_column);

struct TableTop {
  std::span<const SampleRow> rows;  // from the header on, or from the first row of data
  bool has_header = false;
};

// Passes over a title, and tells a header from a first row of data, or refuses to.
TableTop find_top(const std::string& path, const TableSample& sample, const TableOptions& options,
                  const LayoutHints& hints);

// Whether the first cells of the rows are 0, 1, 2, ... or 1, 2, 3, ...
bool are_numbered(std::span<const SampleRow> rows);

}  // namespace dist::formats
