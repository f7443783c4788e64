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
  bool is_broken = false;                 // a quote that is never closed took in the next lines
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

}  // namespace dist::formats
