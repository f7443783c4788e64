#pragma once

#include <cmath>
#include <dist/frame.hpp>
#include <optional>
#include <string_view>

namespace dist::formats {

// What messages call a frame.
inline constexpr const char* frame_name = "the frame";

// The cells of a frame, as a CsvReader gives those of a file.
class FrameReader {
 public:
  // Refuses columns that do not fit the frame. `marks` are further ones for a missing cell.
  FrameReader(const Frame& frame, const std::vector<std::string>& marks);

  void go_to(std::int64_t row) { row_ = row; }

  // The number in a column of numbers, which needs no spelling. Else NaN, as for a missing one.
  double given_number(std::size_t index) const {
    const Frame::Column& column = frame_.columns[index];
    if (column.numbers.empty()) return NAN;
    const double value = column.numbers[row_];
    for (const double mark : marked_numbers_) {
      if (value == (column.is_single ? static_cast<float>(mark) : mark)) return NAN;
    }
    return value;
  }

  // It lasts while the row does.
  std::string_view cell(std::size_t index) const;
  std::string_view as_written(std::size_t index) const { return cell(index); }
  std::optional<double> try_number(std::size_t index) const;
  double number(std::size_t index) const;
  [[noreturn]] void refuse(std::size_t index, std::string_view cause,
                           std::string_view remedy) const;

 private:
  const Frame& frame_;
  std::vector<std::vector<std::string>> words_;  // by column, as a file's cells would be read
  std::vector<double> marked_numbers_;
  std::int64_t row_ = 0;
  mutable std::vector<std::string> spellings_;  // by column, of its latest number
};

// Without the padding and the line breaks that a file's cell loses, and in NFC.
std::string as_cell(std::string_view word);

}  // namespace dist::formats
