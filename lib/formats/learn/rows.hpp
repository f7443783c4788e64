#pragma once

#include <cstdint>
#include <functional>
#include <limits>
#include <string_view>

#include "formats/learn/encoder.hpp"
#include "formats/learn/labels.hpp"
#include "formats/text/numbers.hpp"
#include "formats/text/options.hpp"
#include "learn/examples.hpp"

namespace dist::formats {

// The target of a row that has no label.
inline constexpr double no_target = std::numeric_limits<double>::quiet_NaN();

// Where the parsers put what they read.
struct RowSink {
  bool labels_are_classes = true;  // a target is then the label's number in `labels`
  // For predictions: a row needs no label, and no line that may be a row is passed over.
  bool labels_are_optional = false;
  std::vector<std::string> known_classes;  // which help to tell a row from a header
  std::int64_t file = 0;                   // which one is being read
  bool reads_row_weights = false;
  bool follows_quotes = false;                                        // as in a TablePiece
  std::int64_t most_rows = std::numeric_limits<std::int64_t>::max();  // of a table
  learn::Feature largest_index = learn::max_feature;                  // of a LIBSVM file
  std::unique_ptr<Encoder> encoder;  // for tables; by default one that applies their encoding
  // Called after every few hundred KiB, with how many bytes that was. It may take the examples.
  std::function<void(std::int64_t)> after_chunk = [](std::int64_t) {};

  learn::Examples examples;
  learn::KeyAllocator keys;
  LabelBook labels;
  std::optional<learn::Feature> largest_feature;
  std::vector<TableReading> readings;  // of each table, with the rows of this part
  std::vector<std::string> warnings;

  learn::Examples take_examples() {
    keys = {};
    return std::exchange(examples, {});
  }

  // `refuse(cause, remedy)` throws an error that points at the label.
  template <class Refuse>
  double class_target(std::string_view label, std::string_view as_written, std::int64_t offset,
                      const Refuse& refuse) {
    const std::size_t known = labels.uses().size();
    const std::optional<int> number = labels.add(label, {1, file, offset});
    if (!number) refuse(too_many_classes, too_many_classes_remedy);
    if (labels.uses().size() > known &&
        (is_missing(label) || std::isnan(parse_number(label).value_or(0)))) {
      refuse("the label " + in_quotes(as_written) + " marks a missing value",
             "fill it in or remove the row; if it is a class, rename it");
    }
    return *number;
  }

  static_assert(learn::max_classes == 10'000);
  static constexpr std::string_view too_many_classes =
      "there are over 10,000 different labels, the most classes that a model may have";
  static constexpr std::string_view too_many_classes_remedy =
      "to predict a number, use --loss squared; choose a table's label column with --label";
};

}  // namespace dist::formats
