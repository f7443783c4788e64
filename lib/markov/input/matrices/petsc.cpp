// PETSc's binary matrices are big-endian: a header of class id, rows, columns and entries; each
// row's length; the column indices; the values. Integers have 32 or 64 bits, as PETSc was built.

#include <fmt/core.h>

#include <algorithm>

#include "base/error.hpp"
#include "base/files.hpp"
#include "markov/input/matrices/formats.hpp"

namespace dist::formats {
namespace {

constexpr std::int64_t matrix_class_id = 1211216;
constexpr std::int64_t dense_format = -1;  // in place of the entries: only values follow, by rows

class PetscFile {
 public:
  explicit PetscFile(const std::string& path) : shape_{.name = path} {
    const InputFile file(path);
    width_ = file.read_at(0, 4) == std::string(4, '\0') ? 8 : 4;
    StoredArray header = integers(0, 4);
    shape_ = {path, header.at<std::int64_t>(1), header.at<std::int64_t>(2),
              header.at<std::int64_t>(3)};
    if (width_ == 4) shape_.entries = entries_in(file.size());
    if (header.at<std::int64_t>(0) != matrix_class_id || shape_.rows < 0 || shape_.columns < 0 ||
        shape_.entries < dense_format) {
      throw InputError(path, "is not a PETSc binary matrix",
                       "write it with MatView on a binary viewer, or with madupite");
    }
    // In doubles, which no header can overflow.
    const double expected = is_dense()
                                ? 4.0 * width_ + 8.0 * shape_.rows * shape_.columns
                                : (4.0 + shape_.rows) * width_ + (width_ + 8.0) * shape_.entries;
    if (expected == static_cast<double>(file.size())) return;
    const bool cut = expected > static_cast<double>(file.size());
    throw InputError(path,
                     fmt::format("the file is {}: its header calls for {:.0f} bytes, and it has {}",
                                 cut ? "cut off" : "too long", expected, file.size()),
                     "copy or write it again, as one matrix of real float64 values");
  }

  const MatrixShape& shape() const { return shape_; }
  bool is_dense() const { return shape_.entries == dense_format; }

  StoredArray dense() const { return reals(4, {shape_.rows, shape_.columns}); }

  std::unique_ptr<SparseMatrix> sparse() const {
    return compressed_rows(shape_, RowIndex::lengths, integers(4, shape_.rows),
                           integers(4 + shape_.rows, shape_.entries),
                           reals(4 + shape_.rows + shape_.entries, {shape_.entries}));
  }

 private:
  // Both skip `first` integers.
  StoredArray integers(std::int64_t first, std::int64_t count) const {
    return {open_bytes(shape_.name), {{'i', width_, true}, {count}, false, first * width_}};
  }
  StoredArray reals(std::int64_t first, std::vector<std::int64_t> extents) const {
    return {open_bytes(shape_.name), {{'f', 8, true}, std::move(extents), false, first * width_}};
  }

  // A count of 2^31 or more does not fit a 32-bit header. PETSc then writes the largest integer,
  // and other writers let it wrap around; the file's size gives the true count.
  std::int64_t entries_in(std::int64_t bytes) const {
    const std::int64_t entries = (bytes - 4 * (4 + shape_.rows)) / 12;
    const bool has_overflowed =
        entries > max_index && bytes != 16 + 8.0 * shape_.rows * shape_.columns &&
        (shape_.entries == max_index || shape_.entries == static_cast<std::int32_t>(entries));
    return has_overflowed ? entries : shape_.entries;
  }

  MatrixShape shape_;
  int width_ = 4;
};

// Reads ascending ranges of a sparse matrix's rows, with zeros filled in. The file has no offsets,
// so the lengths of all earlier rows must be added up.
class FilledRows {
 public:
  explicit FilledRows(std::unique_ptr<SparseMatrix> matrix) : matrix_(std::move(matrix)) {}

  std::vector<double> read(Range rows) {
    constexpr std::int64_t step = 64 << 10;
    for (; next_row_ < rows.begin; next_row_ += step) {
      before_ += matrix_->row_starts({next_row_, std::min(next_row_ + step, rows.begin)}).back();
    }
    const MatrixShape& shape = matrix_->shape();
    const Buffer<std::int64_t> starts = matrix_->row_starts(rows);
    Buffer<Index> columns(starts.back());
    Buffer<double> values(starts.back());
    matrix_->read(rows, starts, before_, columns, values);
    next_row_ = rows.end;
    before_ += starts.back();
    if (rows.end == shape.rows) check_entry_count(shape, before_);

    std::vector<double> filled(rows.size() * shape.columns);
    for (std::int64_t row = 0; row < rows.size(); ++row) {
      for (std::int64_t i = starts[row]; i < starts[row + 1]; ++i) {
        if (columns[i] < 0 || columns[i] >= shape.columns) {
          throw InputError(shape.name,
                           fmt::format("row {} has an entry in column {}, and the last is {}",
                                       rows.begin + row, columns[i], shape.columns - 1),
                           "number actions from 0, and write the file again");
        }
        filled[row * shape.columns + columns[i]] += values[i];
      }
    }
    return filled;
  }

 private:
  std::unique_ptr<SparseMatrix> matrix_;
  std::int64_t next_row_ = 0;
  std::int64_t before_ = 0;  // entries of the rows before it
};

}  // namespace

MatrixModel open_petsc(const std::vector<std::string>& files) {
  const PetscFile transitions(files[0]);
  const PetscFile costs(files[1]);
  if (transitions.is_dense()) {
    throw InputError(files[0], "is in PETSc's dense format", "convert the matrix to MATAIJ");
  }
  MatrixModel model{.transitions = transitions.sparse()};
  model.check_shape();
  if (const MatrixShape& g = costs.shape();
      g.rows != model.states() || g.columns != model.actions()) {
    model.refuse_payoffs(g.name, fmt::format("({}, {})", g.rows, g.columns));
  }
  if (costs.is_dense()) {
    model.payoffs = [g = std::make_shared<StoredArray>(costs.dense())](const StoredRows& rows) {
      return g->read_rows(rows.states.begin, rows.states.size());
    };
  } else {
    model.payoffs = [g = std::make_shared<FilledRows>(costs.sparse())](const StoredRows& rows) {
      return g->read(rows.states);
    };
  }
  return model;
}

}  // namespace dist::formats
