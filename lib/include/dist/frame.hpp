#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

namespace dist {

// A view of a table in memory. Its cells mean what they would in a file.
struct Frame {
  // It has either `numbers` or `codes`, one for each row.
  struct Column {
    std::string name;
    std::span<const double> numbers = {};      // NaN for a missing cell
    std::span<const std::int32_t> codes = {};  // positions in `words`, or -1 for a missing cell
    std::vector<std::string> words = {};
    bool is_categorical = false;  // as if data.categorical listed it
    bool is_single = false;       // the numbers were floats, and are spelled as such in a level
  };

  std::int64_t rows = 0;
  std::vector<Column> columns = {};

  // For training only; the model remembers them.
  std::vector<std::string> missing = {};  // data.missing
  int hash_bits = 0;                      // data.hash_bits, or 0
  std::string label = {};                 // the labels' column in a file, for a saved model
};

}  // namespace dist
