#include "markov/input/matrices/sparse_matrix.hpp"

#include <fmt/core.h>

#include <numeric>

#include "base/error.hpp"

namespace dist::formats {
namespace {

constexpr std::string_view damaged = "the file is damaged; copy or write it again";

class CompressedRows : public SparseMatrix {
 public:
  CompressedRows(MatrixShape shape, RowIndex kind, StoredArray index, StoredArray columns,
                 StoredArray values)
      : SparseMatrix(std::move(shape)),
        kind_(kind),
        index_(std::move(index)),
        columns_(std::move(columns)),
        values_(std::move(values)) {}

  Buffer<std::int64_t> row_starts(Range rows) override {
    Buffer<std::int64_t> starts(rows.size() + 1, 0);
    index_.read(rows.begin, std::span(starts).subspan(kind_ == RowIndex::lengths ? 1 : 0));
    const std::int64_t entries = shape().entries;
    const std::int64_t first = starts[0];
    if (first < 0 || (rows.begin == 0 && first != 0)) refuse(rows.begin);
    starts[0] = 0;
    for (std::int64_t i = 1; i <= rows.size(); ++i) {
      if (starts[i] < 0 || starts[i] > entries) refuse(rows.begin + i - 1);
      starts[i] += kind_ == RowIndex::lengths ? starts[i - 1] : -first;
      if (starts[i] < starts[i - 1] || starts[i] > entries) refuse(rows.begin + i - 1);
    }
    return starts;
  }

  bool is_stored_by_rows() const override { return true; }

  void read(Range /*rows*/, std::span<const std::int64_t> /*starts*/, std::int64_t entries_before,
            std::span<Index> columns, std::span<double> values) override {
    columns_.read(entries_before, columns);
    values_.read(entries_before, values);
  }

 private:
  [[noreturn]] void refuse(std::int64_t row) const {
    throw InputError(
        index_.name(),
        fmt::format("row {} lies outside the matrix's {} entries", row, shape().entries), damaged);
  }

  RowIndex kind_;
  StoredArray index_;
  StoredArray columns_;
  StoredArray values_;
};

class ScatteredEntries : public SparseMatrix {
 public:
  ScatteredEntries(MatrixShape shape, EntryScan scan)
      : SparseMatrix(std::move(shape)), scan_(std::move(scan)) {}

  Buffer<std::int64_t> row_starts(Range rows) override {
    Buffer<std::int64_t> starts(rows.size() + 1, 0);
    scan_(rows, [&](std::int64_t row, Index /*column*/, double /*value*/) {
      if (rows.contains(row)) ++starts[row - rows.begin + 1];
    });
    std::partial_sum(starts.begin(), starts.end(), starts.begin());
    return starts;
  }

  bool is_stored_by_rows() const override { return false; }

  void read(Range rows, std::span<const std::int64_t> starts, std::int64_t /*entries_before*/,
            std::span<Index> columns, std::span<double> values) override {
    std::vector<std::int64_t> ends(starts.begin(), starts.end());
    scan_(rows, [&](std::int64_t row, Index column, double value) {
      if (!rows.contains(row)) return;
      const std::int64_t place = ends[row - rows.begin]++;
      if (place == starts[row - rows.begin + 1]) {
        throw InputError(shape().name, "the file changed while it was read", "run again");
      }
      columns[place] = column;
      values[place] = value;
    });
  }

 private:
  EntryScan scan_;
};

}  // namespace

std::unique_ptr<SparseMatrix> compressed_rows(MatrixShape shape, RowIndex kind, StoredArray index,
                                              StoredArray columns, StoredArray values) {
  if (index.size() - (kind == RowIndex::offsets) != shape.rows || columns.size() != values.size()) {
    throw InputError(
        shape.name,
        fmt::format("a matrix of {} rows cannot have {} row offsets, {} column indices "
                    "and {} values",
                    shape.rows, index.size(), columns.size(), values.size()),
        "check that the arrays belong together");
  }
  return std::make_unique<CompressedRows>(std::move(shape), kind, std::move(index),
                                          std::move(columns), std::move(values));
}

std::unique_ptr<SparseMatrix> scattered_entries(MatrixShape shape, EntryScan scan) {
  return std::make_unique<ScatteredEntries>(std::move(shape), std::move(scan));
}

void check_entry_count(const MatrixShape& shape, std::int64_t counted) {
  if (shape.entries < 0 || shape.entries == counted) return;
  throw InputError(
      shape.name,
      fmt::format("the matrix has {} entries, and its rows hold {}", shape.entries, counted),
      damaged);
}

}  // namespace dist::formats
