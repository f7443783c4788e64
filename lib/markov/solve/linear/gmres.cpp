#include "markov/solve/linear/gmres.hpp"

#include <Eigen/Core>

namespace dist::linear {
namespace {

Eigen::Map<Eigen::VectorXd> column_vector(std::span<double> items) {
  return {items.data(), std::ssize(items)};
}

}  // namespace

double Gmres::width_of_residual(const Target& target) {
  Interval range;
  const auto residual = column_vector(residual_);
  if (residual.size() > 0) range = {residual.minCoeff(), residual.maxCoeff()};
  if (!target.ignores_constant) range.include(0);
  return group_.hull(range).width();
}

Outcome Gmres::solve(Preconditioner& preconditioner, std::span<const double> b, std::span<double> x,
                     const Target& target, std::int64_t rows_a_rank) {
  residual_.assign(b.begin(), b.end());
  std::ranges::fill(x, 0.0);
  auto residual = column_vector(residual_);
  Outcome outcome{width_of_residual(target)};
  const auto goes_on = [&] {
    return outcome.width > target.tolerance && outcome.steps < target.most_steps;
  };
  const auto sized = [&](Scratch<double>& vector) {
    vector.resize(b.size());
    return column_vector(vector);
  };

  for (double earlier_norm = infinity; goes_on();) {
    const double norm = std::sqrt(group_.sum(residual.squaredNorm()));
    if (!(norm < std::exchange(earlier_norm, norm) / 2)) break;
    sized(basis_[0]) = residual / norm;
    // The Hessenberg matrix by columns, and the right-hand side, both after the Givens rotations.
    std::array<std::array<double, restart + 1>, restart> h{};
    std::array<double, restart + 1> g{norm}, cosine{}, sine{};
    int k = 0;
    for (; k < restart && goes_on(); ++k, ++outcome.steps) {
      sized(directions_[k]);
      auto next = sized(basis_[k + 1]);
      preconditioner.apply(basis_[k], directions_[k], basis_[k + 1]);
      for (int j = 0; j <= k; ++j) {
        h[k][j] = group_.sum(next.dot(column_vector(basis_[j])));
        next -= h[k][j] * column_vector(basis_[j]);
      }
      const double length = std::sqrt(group_.sum(next.squaredNorm()));
      for (int j = 0; j < k; ++j) {
        const double upper = cosine[j] * h[k][j] + sine[j] * h[k][j + 1];
        h[k][j + 1] = cosine[j] * h[k][j + 1] - sine[j] * h[k][j];
        h[k][j] = upper;
      }
      const double diagonal = std::hypot(h[k][k], length);
      if (!std::isnormal(diagonal)) break;
      cosine[k] = h[k][k] / diagonal;
      sine[k] = length / diagonal;
      h[k][k] = diagonal;
      g[k + 1] = -sine[k] * g[k];
      g[k] *= cosine[k];
      if (length > 0) next /= length;
      residual = sine[k] * sine[k] * residual + cosine[k] * g[k + 1] * next;
      outcome.width = width_of_residual(target);
      group_.allow_stop(4 * rows_a_rank);
    }
    for (int j = k - 1; j >= 0; --j) {
      g[j] /= h[j][j];
      for (int i = 0; i < j; ++i) g[i] -= h[j][i] * g[j];
      column_vector(x) += g[j] * column_vector(directions_[j]);
    }
  }
  return outcome;
}

}  // namespace dist::linear
