#include "markov/check/multi/simplex.hpp"

#include <optional>
#include <stdexcept>

namespace dist::markov::multi {
namespace {

// Its columns are the rows' slacks, the excess and its negative, the shares, and the right side.
// Its rows are the given ones, the sum of the shares, and the reduced costs.
class Tableau {
 public:
  Tableau(const std::vector<std::vector<mpq_class>>& rows, const std::vector<mpq_class>& directions)
      : sum_(rows.size()),
        first_share_(sum_ + 2),
        right_(first_share_ + rows[0].size()),
        cells_(sum_ + 2, std::vector<mpq_class>(right_ + 1)),
        basis_(sum_ + 1, right_) {
    for (std::size_t row = 0; row < sum_; ++row) {
      basis_[row] = row;
      cells_[row][row] = 1;
      cells_[row][sum_] = -directions[row];
      cells_[row][sum_ + 1] = directions[row];
      for (std::size_t k = 0; k < rows[row].size(); ++k)
        cells_[row][first_share_ + k] = rows[row][k];
    }
    for (std::size_t column = first_share_; column <= right_; ++column) cells_[sum_][column] = 1;
    cells_.back()[sum_] = 1;
    cells_.back()[sum_ + 1] = -1;
  }

  BestMixture solve() && {
    // All other right sides are 0, so the first pivot in the sum's row makes the basis feasible.
    while (basis_[sum_] == right_) pivot(entering(cells_[sum_], 1, true).value());
    // Bland's rule cannot cycle, and the steepest column is faster where each pivot gains.
    bool has_gained = true;
    while (const auto column = entering(cells_.back(), -1, !has_gained))
      has_gained = pivot(*column);

    BestMixture best{-cells_.back()[right_], std::vector<mpq_class>(right_ - first_share_), {}};
    for (std::size_t row = 0; row <= sum_; ++row) {
      if (basis_[row] >= first_share_)
        best.shares[basis_[row] - first_share_] = cells_[row][right_];
      if (row < sum_) best.prices.push_back(cells_.back()[row]);
    }
    return best;
  }

 private:
  std::optional<std::size_t> entering(const std::vector<mpq_class>& row, int sign,
                                      bool takes_first) const {
    std::optional<std::size_t> best;
    for (std::size_t column = 0; column < right_ && !(best && takes_first); ++column) {
      if (sgn(row[column]) == sign && (!best || sign * cmp(row[column], row[*best]) > 0))
        best = column;
    }
    return best;
  }

  // Returns whether the solution has moved.
  bool pivot(std::size_t column) {
    std::optional<std::pair<mpq_class, std::size_t>> least;  // the step, and what leaves
    std::size_t leaving = 0;
    for (std::size_t row = 0; row <= sum_; ++row) {
      if (cells_[row][column] <= 0) continue;
      const std::pair step{mpq_class(cells_[row][right_] / cells_[row][column]), basis_[row]};
      if (least &&
          (step.first == least->first ? step.second > least->second : step.first > least->first))
        continue;
      least = step;
      leaving = row;
    }
    if (!least) throw std::logic_error("a mixture's excess has no least value");
    const mpq_class divisor = cells_[leaving][column];
    for (mpq_class& cell : cells_[leaving]) cell /= divisor;
    for (std::size_t row = 0; row < cells_.size(); ++row) {
      const mpq_class factor = cells_[row][column];
      for (std::size_t k = 0; row != leaving && factor != 0 && k <= right_; ++k)
        cells_[row][k] -= factor * cells_[leaving][k];
    }
    basis_[leaving] = column;
    return least->first > 0;
  }

  std::size_t sum_, first_share_, right_;
  std::vector<std::vector<mpq_class>> cells_;
  std::vector<std::size_t> basis_;
};

}  // namespace

BestMixture best_mixture(const std::vector<std::vector<mpq_class>>& rows,
                         const std::vector<mpq_class>& directions) {
  return Tableau(rows, directions).solve();
}

}  // namespace dist::markov::multi
