// Sparse matrices in NumPy arrays: scipy.sparse.save_npz, and the spaceship navigation sets.

#include <fmt/core.h>

#include <algorithm>

#include "base/error.hpp"
#include "formats/numpy/npy.hpp"
#include "formats/text/lines.hpp"
#include "markov/input/matrices/formats.hpp"

namespace dist::formats {
namespace {

constexpr std::int64_t piece_entries = 64 << 10;

MatrixShape shape_of(const std::string& name, StoredArray extents, const StoredArray& values) {
  return {name, extents.at<std::int64_t>(0), extents.at<std::int64_t>(1), values.size()};
}

// A range of rows lies all over such a file, so every rank scans it whole and keeps its own.
void scan_coo_or_csc(const NpzArchive& archive, bool is_coo, const EntryVisitor& visit) {
  StoredArray all_values = archive.open("data");
  // Newer SciPy may save a COO matrix's rows and columns as one array of shape (2, entries).
  const bool has_coords = is_coo && archive.contains("coords");
  StoredArray all_rows = archive.open(has_coords ? "coords" : is_coo ? "row" : "indices");
  StoredArray all_columns = archive.open(has_coords ? "coords" : is_coo ? "col" : "indptr");
  if (has_coords && (all_rows.shape() != std::vector<std::int64_t>{2, all_values.size()} ||
                     all_rows.fortran_order())) {
    throw InputError(all_rows.name(), "is not the rows and the columns of a matrix's entries",
                     "save a matrix of two dimensions, best as P.tocsr()");
  }
  const std::int64_t columns_from = has_coords ? all_values.size() : 0;
  std::vector<double> values;
  std::vector<std::int64_t> rows;
  std::vector<Index> columns;
  std::int64_t column = -1;
  std::int64_t column_end = 0;
  for (std::int64_t first = 0; first < all_values.size(); first += piece_entries) {
    const std::int64_t count = std::min(piece_entries, all_values.size() - first);
    values.resize(count);
    rows.resize(count);
    columns.resize(count);
    all_values.read(first, std::span(values));
    all_rows.read(first, std::span(rows));
    if (is_coo) all_columns.read(columns_from + first, std::span(columns));
    for (std::int64_t i = 0; i < count; ++i) {
      while (!is_coo && column_end <= first + i)
        column_end = all_columns.at<std::int64_t>(++column + 1);
      visit(rows[i], is_coo ? columns[i] : static_cast<Index>(column), values[i]);
    }
  }
}

std::unique_ptr<SparseMatrix> open_sparse(const std::string& path) {
  const NpzArchive archive(path);
  const std::string format = archive.open("format").text();
  StoredArray values = archive.open("data");
  MatrixShape shape = shape_of(path, archive.open("shape"), values);
  if (format == "csr") {
    return compressed_rows(std::move(shape), RowIndex::offsets, archive.open("indptr"),
                           archive.open("indices"), std::move(values));
  }
  if (format != "coo" && format != "csc") {
    throw InputError(path, fmt::format("the sparse format {} is not supported", in_quotes(format)),
                     "save P.tocsr()");
  }
  return scattered_entries(std::move(shape), [archive, format](Range, const EntryVisitor& visit) {
    scan_coo_or_csc(archive, format == "coo", visit);
  });
}

// State fuel * stars^2 + goal * stars + star; action 0 stays, and any other jumps.
double spaceship_cost(std::int64_t state, std::int64_t action, std::int64_t stars) {
  const std::int64_t star = state % stars;
  const std::int64_t goal = state / stars % stars;
  const std::int64_t fuel = state / stars / stars;
  if (star == goal && action == 0) return -100;
  if (fuel == 0) return 100;
  return action > 0 ? 5 : 0;
}

}  // namespace

MatrixModel open_scipy(const std::vector<std::string>& files) {
  MatrixModel model{.transitions = open_sparse(files[0])};
  model.check_shape();
  if (files[1].ends_with("reward.npy")) model.objective = markov::Sense::maximize;

  const StoredArray payoffs = open_npy(files[1]);
  const std::int64_t actions = model.actions();
  const bool flat = payoffs.shape() == std::vector{model.states() * actions};
  if (!flat && payoffs.shape() != std::vector{model.states(), actions}) {
    model.refuse_payoffs(payoffs.name(), payoffs.shape_text());
  }
  model.payoffs = [array = std::make_shared<StoredArray>(open_npy(files[1])),
                   step = flat ? actions : 1](const StoredRows& rows) {
    return array->read_rows(rows.states.begin * step, rows.states.size() * step);
  };
  return model;
}

MatrixModel open_spaceship(const std::vector<std::string>& files) {
  StoredArray values = open_npy(files[0]);
  MatrixShape shape = shape_of(files[3], open_npy(files[3]), values);
  MatrixModel model{.transitions =
                        compressed_rows(std::move(shape), RowIndex::offsets, open_npy(files[2]),
                                        open_npy(files[1]), std::move(values))};
  model.check_shape();

  const NpzArchive parameters(files[4]);
  const std::int64_t stars = parameters.open("number_stars").at<Index>(0);
  const std::int64_t fuel_levels = parameters.open("fuel_capacity").at<Index>(0);
  const std::int64_t actions = parameters.open("max_controls").at<Index>(0);
  if (stars <= 0 || 1.0 * stars * stars * fuel_levels != static_cast<double>(model.states()) ||
      actions != model.actions()) {
    throw InputError(files[4],
                     fmt::format("{} stars, {} fuel levels and {} controls do not make the "
                                 "matrix's {} states and {} actions",
                                 stars, fuel_levels, actions, model.states(), model.actions()),
                     "check that the files belong together");
  }
  model.payoffs = [=](const StoredRows& rows) {
    std::vector<double> costs(rows.states.size() * actions);
    for (std::int64_t row = 0; row < std::ssize(costs); ++row) {
      costs[row] = spaceship_cost(rows.states.begin + row / actions, row % actions, stars);
    }
    return costs;
  };
  return model;
}

}  // namespace dist::formats
