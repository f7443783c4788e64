#pragma once

#include <cstdint>
#include <functional>
#include <limits>
#include <string_view>

#include "formats/text/numbers.hpp"
#include "learn/data/columns.hpp"
#include "learn/data/encoder.hpp"
#include "learn/data/examples.hpp"
#include "learn/data/labels.hpp"

namespace dist::formats {

// The target of a row that has no label.
inline constexpr double no_target = std::numeric_limits<double>::quiet_NaN();

// Where the parsers put what they read.
struct RowSink {
  bool labels_are_classes = true;  // a target is then the label's number in `labels`
  learn::LabelRange label_range = learn::LabelRange::any;  // of labels that are numbers
  // For predictions: a row needs no label, and no line that may be a row is passed over.
  bool labels_are_optional = false;
  std::vector<std::string> known_classes;  // which help to tell a row from a header
  std::int64_t file = 0;                   // which one is being read
  bool reads_row_weights = false;
  TablePiece piece;                                                   // of each file
  std::int64_t most_rows = std::numeric_limits<std::int64_t>::max();  // of a table
  learn::Feature largest_index = learn::max_feature;                  // of a LIBSVM file
  std::unique_ptr<Encoder> encoder;  // for tables; by default one that applies their encoding
  // Called after every few hundred KiB, with how many bytes that was. It may take the examples.
  std::function<void(std::int64_t)> after_chunk = [](std::int64_t) {};

  learn::Examples examples;
  learn::KeyAllocator keys;
  LabelBook labels;
  learn::Feature end_of_indices = 0;   // 1 more than the largest in a LIBSVM file
  std::vector<TableReading> readings;  // of each table, with the rows of this part

  learn::Examples take_examples() {
    keys = {};
    return std::exchange(examples, {});
  }

  // In these two, `refuse(cause, remedy)` throws an error that points at the label.
  template <class Refuse>
  double number_target(double label, const Refuse& refuse) const {
    if (is_within(label_range, label)) return label;
    const auto [cause, remedy] = fault_outside(label_range);
    refuse(cause, remedy);
    return no_target;
  }
  template <class Refuse>
  double class_target(std::string_view label, std::string_view as_written, std::int64_t offset,
                      const Refuse& refuse) {
    const std::size_t known = labels.uses().size();
    const int number = labels.add(label, {1, file, offset});
    if (number == learn::max_classes) refuse(too_many_classes, choose_label);
    if (labels.uses().size() > known &&
        (is_missing(label) || std::isnan(parse_number(label).value_or(0)))) {
      refuse("the label " + in_quotes(as_written) + " marks a missing value",
             "fill it in or remove the row; if it is a class, rename it");
    }
    return number;
  }
};

// Of a model's input: the columns of a table, or nothing for LIBSVM.
using InputForm = std::optional<TableColumns>;

// By its first lines, and else by its name. Nothing if each line is a single word.
std::optional<bool> is_table(const std::string& path, const TableOptions& options);

// These read the sink's piece of one plain or gzipped file, which must be of the given form.
void read_rows(const std::string& path, const InputForm& form, const DataOptions& options,
               RowSink& sink);
void read_table(const std::string& path, const TableColumns& columns, const DataOptions& options,
                RowSink& sink);
// Its lines are `LABEL [qid:N] INDEX:VALUE ... [# comment]`.
void read_libsvm(const std::string& path, RowSink& sink);

}  // namespace dist::formats
