#include "learn/optimizers/least_squares.hpp"

#include <numeric>

namespace dist::learn {
namespace {

// The factor's diagonal is raised by this share. Among dependent columns a step then runs along
// their dependence, until a weight reaches 0.
constexpr double diagonal_lift = 1e-11;
constexpr double negligible_gap = 1e-11;
constexpr int most_alternations = 100;

}  // namespace

LeastSquares::LeastSquares(Quadratic loss)
    : loss_(std::move(loss)),
      columns_(loss_.cross.size()),
      weights_(columns_),
      downhill_(loss_.cross),
      factor_(columns_ * columns_) {}

LeastSquares::Bound LeastSquares::solve(Penalty penalty) {
  if (penalty.l2 != penalty_.l2) active_.clear();
  penalty_ = penalty;
  Bound last{HUGE_VAL, HUGE_VAL};
  for (int round = 0; round < most_alternations; ++round) {
    // The first step moves the earlier weights, so that few others seem to be needed.
    if (round > 0) descend();
    step_by_newton();
    find_slopes();
    const Bound now = bound(0);
    if (now.gap <= negligible_gap * now.objective) break;
    if (!(now.objective < last.objective || now.gap < last.gap / 2)) break;
    last = now;
  }
  return bound(loss_.roundoff);
}

void LeastSquares::descend() {
  for (std::size_t j = 0; j < columns_; ++j) {
    const double* const row = &loss_.gram[j * columns_];
    if (row[j] == 0) continue;
    const double best =
        shrink(downhill_[j] + row[j] * weights_[j], penalty_.l1) / (row[j] + penalty_.l2);
    const double move = best - std::exchange(weights_[j], best);
    if (move == 0) continue;
    for (std::size_t k = 0; k < columns_; ++k) downhill_[k] -= move * row[k];
  }
}

// Under l1 a step ends where a weight reaches 0, and the next goes on without that one.
void LeastSquares::step_by_newton() {
  std::vector<bool> is_active(columns_);
  for (std::size_t k = active_.size(); k-- > 0;) {
    is_active[active_[k]] = true;
    if (weights_[active_[k]] == 0) drop(k);
  }
  for (std::size_t j = 0; j < columns_; ++j) {
    if (weights_[j] != 0 && !is_active[j]) admit(j);
  }
  std::vector<double> pull(active_.size());
  std::ranges::transform(active_, pull.begin(), [&](std::size_t j) {
    return downhill_[j] - penalty_.l2 * weights_[j] - std::copysign(penalty_.l1, weights_[j]);
  });
  while (true) {
    std::vector<double> move = pull;
    solve_lower(move);
    solve_upper(move);
    double length = 1;
    std::size_t first = move.size();
    for (std::size_t k = 0; k < move.size() && penalty_.l1 > 0; ++k) {
      const double weight = weights_[active_[k]];
      if (weight * move[k] > 0 || !(std::abs(weight) < length * std::abs(move[k]))) continue;
      length = std::abs(weight / move[k]);
      first = k;
    }
    for (std::size_t k = 0; k < move.size(); ++k) {
      weights_[active_[k]] += length * move[k];
      pull[k] *= 1 - length;
    }
    if (first == move.size()) return;
    weights_[active_[first]] = 0;
    pull.erase(pull.begin() + static_cast<std::ptrdiff_t>(first));
    drop(first);
  }
}

void LeastSquares::find_slopes() {
  downhill_ = loss_.cross;
  for (const std::size_t j : active_) {
    const double* const row = &loss_.gram[j * columns_];
    const double weight = weights_[j];
    for (std::size_t k = 0; k < columns_; ++k) downhill_[k] -= weight * row[k];
  }
}

// The dual variables are the residuals: as they are, which needs l2, or scaled down until no slope
// exceeds l1.
LeastSquares::Bound LeastSquares::bound(double rounding) const {
  double size = loss_.target_size;
  for (std::size_t j = 0; j < columns_; ++j) size += std::abs(weights_[j]) * loss_.sizes[j];
  double loss = loss_.spread / 2;
  double cost = 0;
  double gain = 0;
  double steepest = 0;
  double excess = 0;
  for (std::size_t j = 0; j < columns_; ++j) {
    const double slope = std::abs(downhill_[j]) + rounding * loss_.sizes[j] * size;
    loss -= weights_[j] * (loss_.cross[j] + downhill_[j]) / 2;
    cost += penalty_(weights_[j]);
    gain += weights_[j] * downhill_[j];
    steepest = std::max(steepest, slope);
    excess += shrink(slope, penalty_.l1) * shrink(slope, penalty_.l1);
  }
  const double scale = steepest > penalty_.l1 ? penalty_.l1 / steepest : 1;
  double gap = (1 - scale) * (1 - scale) * loss + cost - scale * gain;
  if (penalty_.l2 > 0) gap = std::min(gap, cost - gain + excess / (2 * penalty_.l2));
  return {loss + cost, std::max(gap, 0.0) + 2 * rounding * size * size};
}

void LeastSquares::solve_lower(std::vector<double>& vector) {
  for (std::size_t k = 0; k < vector.size(); ++k) {
    const double* const row = factor_row(k);
    const double part = vector[k] /= row[k];
    for (std::size_t later = k + 1; later < vector.size(); ++later) {
      vector[later] -= part * row[later];
    }
  }
}

void LeastSquares::solve_upper(std::vector<double>& vector) {
  for (std::size_t k = vector.size(); k-- > 0;) {
    const double* const row = factor_row(k);
    vector[k] -=
        std::transform_reduce(row + k + 1, row + vector.size(), vector.data() + k + 1, 0.0);
    vector[k] /= row[k];
  }
}

void LeastSquares::admit(std::size_t column) {
  const double* const products = &loss_.gram[column * columns_];
  const std::size_t count = active_.size();
  std::vector<double> above(count);
  std::ranges::transform(active_, above.begin(), [&](std::size_t j) { return products[j]; });
  solve_lower(above);
  for (std::size_t k = 0; k < count; ++k) factor_row(k)[count] = above[k];
  const double diagonal = products[column] + penalty_.l2;
  const double left =
      diagonal - std::transform_reduce(above.begin(), above.end(), above.begin(), 0.0);
  factor_row(count)[count] = std::sqrt(std::max(left, 0.0) + diagonal_lift * diagonal);
  active_.push_back(column);
}

// Closes the gap, and rotates away what that leaves below the diagonal.
void LeastSquares::drop(std::size_t position) {
  const std::size_t count = active_.size();
  for (std::size_t k = 0; k < count; ++k) {
    double* const row = factor_row(k);
    const std::size_t from = std::max(k, position + 1);
    std::copy(row + from, row + count, row + from - 1);
  }
  for (std::size_t k = position; k + 1 < count; ++k) {
    double* const upper = factor_row(k);
    double* const lower = factor_row(k + 1);
    const double length = std::hypot(upper[k], lower[k]);
    const double cosine = upper[k] / length;
    const double sine = lower[k] / length;
    for (std::size_t j = k; j + 1 < count; ++j) {
      const double rotated = cosine * upper[j] + sine * lower[j];
      lower[j] = cosine * lower[j] - sine * upper[j];
      upper[j] = rotated;
    }
  }
  active_.erase(active_.begin() + static_cast<std::ptrdiff_t>(position));
}

}  // namespace dist::learn
