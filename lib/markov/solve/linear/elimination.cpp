#include "markov/solve/linear/elimination.hpp"

#include <algorithm>
#include <vector>

namespace dist::linear {
namespace {

class RowElimination final : public Preconditioner {
 public:
  bool factor(const System& system, double work_per_entry);

  void apply(std::span<const double> b, std::span<double> z, std::span<double> image) override {
    for (Index row = 0; row < lower_.rows(); ++row) {
      double sum = b[row];
      for (const Index k : lower_.entries_of(row)) sum += lower_.weight[k] * z[lower_.column[k]];
      z[row] = sum * lower_.leak[row];
    }
    for (Index row = upper_.rows() - 1; row >= 0; --row) {
      double sum = z[row];
      for (const Index k : upper_.entries_of(row)) sum += upper_.weight[k] * z[upper_.column[k]];
      z[row] = sum;
    }
    std::ranges::copy(b, image.begin());
  }
  void solve_transposed(std::span<double> x) const {
    for (Index row = 0; row < upper_.rows(); ++row) {
      for (const Index k : upper_.entries_of(row)) x[upper_.column[k]] += upper_.weight[k] * x[row];
    }
    for (Index row = lower_.rows() - 1; row >= 0; --row) {
      x[row] *= lower_.leak[row];
      for (const Index k : lower_.entries_of(row)) x[lower_.column[k]] += lower_.weight[k] * x[row];
    }
  }
  bool is_exact() const override { return true; }

 private:
  System lower_;  // its `leak` holds the inverse pivots
  System upper_;  // divided by the pivots
};

bool RowElimination::factor(const System& system, double work_per_entry) {
  // A few rows may cost more than their share, such as those that close a ring.
  constexpr double head_start = 0.02;
  // An entry of the factors costs its memory, and its time in every solve.
  constexpr std::int64_t work_per_fill = 3;
  const Index rows = system.rows();
  const double allowance = head_start * (system.entries() + rows);
  lower_.reserve(rows, system.entries());
  upper_.reserve(rows, system.entries());

  Scratch<double> dense(rows);
  Scratch<Index> last_row(rows, -1);  // that had an entry in each column
  std::vector<Index> before;          // the columns still to eliminate, descending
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
      if (column > row) {
        upper_.column.push_back(column);
        return;
      }
      before.push_back(column);
      for (std::size_t i = before.size() - 1; i > 0 && before[i - 1] < column; --i, ++work) {
        std::swap(before[i - 1], before[i]);
      }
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
      for (const Index k : upper_.entries_of(earlier)) {
        add(upper_.column[k], weight * upper_.weight[k]);
      }
      work += upper_.entries_of(earlier).size();
      if (static_cast<double>(work) > budget) return false;
    }
    if (std::max(lower_.entries(), upper_.entries()) > max_index - rows) return false;

    double pivot = leak;
    for (Index k = first_upper; k < upper_.entries(); ++k) pivot += dense[upper_.column[k]];
    const double inverse = 1 / pivot;
    for (Index k = first_upper; k < upper_.entries(); ++k) {
      upper_.weight.push_back(dense[upper_.column[k]] * inverse);
    }
    lower_.end_row(inverse);
    upper_.end_row(leak * inverse);
  }
  return true;
}

}  // namespace

std::unique_ptr<Preconditioner> try_elimination(const System& system, double work_per_entry) {
  auto factors = std::make_unique<RowElimination>();
  if (!factors->factor(system, work_per_entry)) return nullptr;
  return factors;
}

bool try_transposed_solve(const System& system, std::span<double> b, double work_per_entry) {
  RowElimination factors;
  if (!factors.factor(system, work_per_entry)) return false;
  factors.solve_transposed(b);
  return true;
}

}  // namespace dist::linear
