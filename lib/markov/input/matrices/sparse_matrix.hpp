#pragma once

#include <functional>
#include <memory>
#include <span>
#include <string>

#include "formats/numpy/array.hpp"
#include "markov/model/model.hpp"

namespace dist::formats {

struct MatrixShape {
  std::string name;  // of its file
  std::int64_t rows = 0;
  std::int64_t columns = 0;
  std::int64_t entries = -1;  // unknown in a dense file
};

// A matrix that stays in its file, and is read by ranges of rows.
class SparseMatrix {
 public:
  explicit SparseMatrix(MatrixShape shape) : shape_(std::move(shape)) {}
  virtual ~SparseMatrix() = default;

  const MatrixShape& shape() const { return shape_; }

  // Where each of the rows starts, counted from the first of them, and where the last one ends.
  virtual Buffer<std::int64_t> row_starts(Range rows) = 0;
  // Whether reading a few rows costs no more than their own bytes.
  virtual bool is_stored_by_rows() const = 0;
  // `starts` is row_starts(rows), and `entries_before` counts the entries of all earlier rows.
  virtual void read(Range rows, std::span<const std::int64_t> starts, std::int64_t entries_before,
                    std::span<Index> columns, std::span<double> values) = 0;

 private:
  MatrixShape shape_;
};

enum class RowIndex { lengths, offsets };

// Entries stored row by row, so that a rank reads only its own.
std::unique_ptr<SparseMatrix> compressed_rows(MatrixShape shape, RowIndex kind, StoredArray index,
                                              StoredArray columns, StoredArray values);

using EntryVisitor = std::function<void(std::int64_t row, Index column, double value)>;
// Visits every entry of some rows, and may visit others.
using EntryScan = std::function<void(Range rows, const EntryVisitor&)>;

// Entries stored in any other order: they are scanned once to count and once to place them.
std::unique_ptr<SparseMatrix> scattered_entries(MatrixShape shape, EntryScan scan);

// Refuses a matrix whose rows do not hold as many entries as its header says.
void check_entry_count(const MatrixShape& shape, std::int64_t counted);

}  // namespace dist::formats
