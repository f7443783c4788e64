// PETSc's binary matrices are big-endian: a header of class id, rows, columns and entries; each
// row's length; the column indices; the values. Integers have 32 or 64 bits, as PETSc was built.

#include <fmt/core.h>

#include <algorithm>

#include "core/error.hpp"
#include "core/files.hpp"
#include "formats/mdp/matrix_model.hpp"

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

  // Rows of a sparse matrix, with zeros filled in. With no offsets in the file, the lengths of all
  // earlier rows must be added up; there is only one for each state.
  std::vector<double> dense_rows(Range rows) const {
    const std::unique_ptr<SparseMatrix> matrix = sparse();
    std::int64_t before = 0;
    constexpr std::int64_t step = 64 << 10;
    for (std::int64_t row = 0; row < rows.begin; row += step) {
      before += matrix->row_starts({row, std::min(row + step, rows.begin)}).back();
    }
    std::vector<double> filled(rows.size() * shape_.columns);
    for (std::int64_t row = rows.begin; row < rows.end; row += step) {
      const Range piece{row, std::min(row + step, rows.end)};
      before += fill(*matrix, piece, before,
                     std::span(filled).subspan((row - rows.begin) * shape_.columns));
    }
    if (rows.end == shape_.rows) check_entry_count(shape_, before);
    return filled;
  }

 private:
  // Both skip `first` integers.
  StoredArray integers(std::int64_t first, std::int64_t count) const {
    return {open_bytes(shape_.name), {{'i', width_, true}, {count}, false, first * width_}};
  }
  StoredArray reals(std::int64_t first, std::vector<std::int64_t> extents) const {
    return {open_bytes(shape_.name), {{'f', 8, true}, std::move(extents), false, first * width_}};
  }

  // Returns how many entries the rows have.
  std::int64_t fill(SparseMatrix& matrix, Range rows, std::int64_t before,
                    std::span<double> filled) const {
    const Buffer<std::int64_t> starts = matrix.row_starts(rows);
    Buffer<mdp::Index> columns(starts.back());
    Buffer<double> values(starts.back());
    matrix.read(rows, starts, before, columns, values);
    for (std::int64_t row = 0; row < rows.size(); ++row) {
      for (std::int64_t i = starts[row]; i < starts[row + 1]; ++i) {
        if (columns[i] < 0 || columns[i] >= shape_.columns) {
          throw InputError(shape_.name,
                           fmt::format("row {} has an entry in column {}, and the last is {}",
                                       rows.begin + row, columns[i], shape_.columns - 1),
                           "number actions from 0, and write the file again");
        }
        filled[row * shape_.columns + columns[i]] += values[i];
      }
    }
    return starts.back();
  }

  MatrixShape shape_;
  int width_ = 4;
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
  model.payoffs = [costs](const StoredRows& rows) {
    return costs.is_dense() ? costs.dense().read_rows(rows.states.begin, rows.states.size())
                            : costs.dense_rows(rows.states);
  };
  return model;
}

}  // namespace dist::formats
