#pragma once

#include <span>
#include <string>

#include "formats/text/sample.hpp"

namespace dist::formats {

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
