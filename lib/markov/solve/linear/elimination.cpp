#include "markov/solve/linear/elimination.hpp"

#include <algorithm>
#include <vector>

namespace dist::linear {

bool RowElimination::factor(const System& system, Index pivots, Index columns,
                            double work_per_entry) {
  // A few rows may cost more than their share, such as those that close a ring.
  constexpr double head_start = 0.02;
  // An entry of the factors costs its memory, and its time in every solve.
  constexpr std::int64_t work_per_fill = 3;
  const Index rows = system.rows();
  const double allowance = head_start * (system.entries() + rows);
  lower_.reserve(rows, system.entries());
  upper_.reserve(rows, system.entries());

  pivots_ = pivots;
  Scratch<double> dense(columns);
  Scratch<Index> last_row(columns, -1);  // that had an entry in each column
  std::vector<Index> before;             // the columns still to eliminate, descending
  std::int64_t work = 0;
  for (Index row = 0; row < rows; ++row) {
    const Index first_upper = upper_.entries();
    last_row[row] = row;  // what returns to the row's own column drops out
    dense[row] = 0;
    const auto add = [&](Index column, double weight) {
      if (last_row[column] == row) {
        dense[column] += weight;
        return;
      }
      last_row[column] = row;
      dense[column] = weight;
      work += work_per_fill;
      if (column > row || column >= pivots) {
        upper_.column.push_back(column);
        return;
      }
      before.push_back(column);
      std::size_t place = before.size() - 1;
      for (; place > 0 && before[place - 1] < column; --place, ++work)
        before[place] = before[place - 1];
      before[place] = column;
    };
    for (const Index k : system.entries_of(row)) add(system.column[k], system.weight[k]);

    const double budget = work_per_entry * (allowance + system.first_entry[row + 1] + row);
    double leak = system.leak[row];
    while (!before.empty()) {
      const Index earlier = before.back();
      before.pop_back();
      const double weight = dense[earlier];
      lower_.add(earlier, weight);
      leak += weight * upper_.leak[earlier];
      // Nearly all of these columns are in the row already, so that loop keeps to its registers.
      for (auto [k, end] = upper_.entries_of(earlier); k < end; ++k) {
        const Index *column = upper_.column.data(), *seen = last_row.data();
        const double* share = upper_.weight.data();
        for (double* sums = dense.data(); k < end && seen[column[k]] == row; ++k)
          sums[column[k]] += weight * share[k];
        if (k == end) break;
        add(column[k], weight * share[k]);
      }
      work += upper_.entries_of(earlier).size();
      if (static_cast<double>(work) > budget) return false;
    }
    if (std::max(lower_.entries(), upper_.entries()) > max_index - columns) return false;

    double pivot = leak;
    for (Index k = first_upper; k < upper_.entries(); ++k) pivot += dense[upper_.column[k]];
    const double inverse = row < pivots ? 1 / pivot : 1;
    for (Index k = first_upper; k < upper_.entries(); ++k) {
      upper_.weight.push_back(dense[upper_.column[k]] * inverse);
    }
    lower_.end_row(inverse);
    upper_.end_row(leak * inverse);
  }
  return true;
}

System RowElimination::complement() const {
  System rest;
  for (const Index row : Indices{pivots_, upper_.rows()}) {
    for (const Index k : upper_.entries_of(row)) {
      if (upper_.weight[k] > 0) rest.add(upper_.column[k], upper_.weight[k]);
    }
    rest.end_row(upper_.leak[row]);
  }
  return rest;
}

void RowElimination::forward(std::span<double> x) const {
  for (Index row = 0; row < lower_.rows(); ++row) {
    double sum = x[row];
    for (const Index k : lower_.entries_of(row)) sum += lower_.weight[k] * x[lower_.column[k]];
    x[row] = sum * lower_.leak[row];
  }
}

void RowElimination::backward(std::span<double> x) const {
  for (Index row = pivots_ - 1; row >= 0; --row) {
    double sum = x[row];
    for (const Index k : upper_.entries_of(row)) sum += upper_.weight[k] * x[upper_.column[k]];
    x[row] = sum;
  }
}

void RowElimination::solve_transposed(std::span<double> x) const {
  for (Index row = 0; row < upper_.rows(); ++row) {
    for (const Index k : upper_.entries_of(row)) x[upper_.column[k]] += upper_.weight[k] * x[row];
  }
  for (Index row = lower_.rows() - 1; row >= 0; --row) {
    x[row] *= lower_.leak[row];
    for (const Index k : lower_.entries_of(row)) x[lower_.column[k]] += lower_.weight[k] * x[row];
  }
}

}  // namespace dist::linear
