#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "formats/learn/rows.hpp"

namespace dist::formats {

// The columns of the table that a model is trained on. Other tables are matched to them.
struct TableColumns {
  std::int64_t features = 0;
  std::int64_t label_position = 0;  // among the features and the label, from 0
  std::vector<std::string> names;   // of the features; none without a header
  std::string label_name;
  std::string doubt;  // a warning about how the first row was read; mostly empty
};

// `label` is a column's name or its number from 1; empty for the last column.
TableColumns find_columns(const std::string& path, const std::string& label);

// Part `part` of `parts`. Columns are matched by name if both tables have a header, and else by
// position.
void read_table(const std::string& path, const TableColumns& columns, int part, int parts,
                RowSink& sink);

}  // namespace dist::formats
