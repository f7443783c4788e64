#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "formats/text/layout.hpp"
#include "learn/data/encoding.hpp"
#include "learn/data/label_range.hpp"

namespace dist::formats {

// The columns of the table that a model is trained on. Other tables are matched to them.
struct TableColumns {
  std::int64_t features = 0;        // how many columns give features
  std::int64_t label_position = 0;  // among those and the label, from 0
  std::vector<std::string> names;   // of those; none without a header
  std::string label_name;
  std::vector<std::int64_t> ignored;  // the positions of the other columns, among all of them
  std::string weight_name;            // one of the others
  std::optional<std::int64_t> offset_position;  // of another, if the rows have offsets
  std::string offset_name;
  bool has_decimal_comma = false;
  Encoding encoding;
  std::vector<std::string> missing;  // the user's marks for a missing cell
  bool label_is_listed = false;      // in `categorical`, so that every label is a class as it is

  // `names`, or "column 1", "column 2", ...
  std::vector<std::string> shown_names() const;
};

// What the user said about the files of a data set. Columns are names, or numbers from 1.
struct DataOptions {
  TableOptions layout;
  std::string label;  // empty for the last column that no other key names
  std::vector<std::string> ignore;
  std::vector<std::string> categorical;
  std::string weight;
  std::string offset;
  learn::LabelRange label_range = learn::LabelRange::any;
  int hash_bits = 0;
  std::optional<std::int64_t> width;  // for LIBSVM files

  // A LIBSVM file has no columns, but `categorical` may list its label.
  bool lists_sparse_label() const { return categorical == std::vector<std::string>{"label"}; }

  // The first key that is set and that only a table can use; empty if there is none.
  std::string key_for_tables() const {
    if (!label.empty()) return "data.label";
    if (!ignore.empty()) return "data.ignore";
    if (!categorical.empty() && !lists_sparse_label()) return "data.categorical";
    if (!layout.missing.empty()) return "data.missing";
    if (!weight.empty()) return "data.weight";
    if (!offset.empty()) return "data.offset";
    return hash_bits > 0 ? "data.hash_bits" : "";
  }
};

// In the encoding, only the columns that `categorical` lists are categories so far.
TableColumns find_columns(const std::string& path, const DataOptions& options);

// A table, and where a row's cells are.
struct MatchedTable {
  CsvLayout layout;
  std::vector<std::size_t> features;
  std::optional<std::size_t> label;
  std::optional<std::size_t> offset;
};

// Matches by name if both tables have a header, and else by position. Only a table for predictions
// may lack the label.
MatchedTable match_table(const std::string& path, const TableColumns& columns,
                         const DataOptions& options, const std::vector<std::string>& classes,
                         bool is_for_predictions);

// The cell with a row's weight.
std::size_t find_weight(const CsvLayout& layout, const TableColumns& columns,
                        const DataOptions& options);

}  // namespace dist::formats
