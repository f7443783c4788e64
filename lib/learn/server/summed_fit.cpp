#include "learn/server/summed_fit.hpp"

#include <numeric>

#include "learn/server/dense_columns.hpp"

namespace dist::ps {
namespace {

// A variance below this share of the mean square about the origin has lost too many digits.
constexpr double least_variance_share = 1e-4;

}  // namespace

SummedFit::SummedFit(const FoldSums& sums, int left_out, const Task& task)
    : sums_(sums), left_out_(left_out), means_(task.width + 1), factors_(task.width) {
  const RowSums rows = sums.without(left_out);
  const std::int64_t width = task.width;
  const auto mean_product = [&](std::int64_t i, std::int64_t j) {
    return rows.product(i, j) / rows.weight();
  };
  const auto covariance = [&](std::int64_t i, std::int64_t j) {
    return mean_product(i, j) - means_[i] * means_[j];
  };
  for (std::int64_t j = 0; j <= width; ++j) means_[j] = mean_product(j, rows.one);
  fill_.reserve(width);
  for (std::int64_t j = 0; j < width; ++j) {
    const double mean = rows.sums[j] / rows.rows();
    const double mean_square = rows.squares[j] / rows.rows();
    const double variance = mean_square - mean * mean;
    fill_.push_back(std::clamp(sums.origin[j] + mean, rows.lowest[j], rows.highest[j]));
    if (rows.lowest[j] == rows.highest[j]) continue;
    if (!(variance > least_variance_share * mean_square) ||
        !(covariance(j, j) > least_variance_share * mean_product(j, j))) {
      return;
    }
    const bool is_scaled =
        task.standardize == Standardize::all ||
        (task.standardize == Standardize::dense_columns && j < sums.dense_columns);
    factors_[j] = is_scaled ? standard_factor(fill_[j], std::sqrt(variance)) : 1;
  }
  fill_.resize(sums.dense_columns);

  learn::Quadratic loss{.gram = std::vector<double>(width * width),
                        .cross = std::vector<double>(width),
                        .spread = covariance(width, width),
                        .sizes = std::vector<double>(width),
                        .target_size = std::sqrt(mean_product(width, width)),
                        .roundoff = sums.roundoff};
  for (std::int64_t i = 0; i < width; ++i) {
    loss.cross[i] = covariance(i, width) * factors_[i];
    loss.sizes[i] = std::sqrt(mean_product(i, i)) * factors_[i];
    for (std::int64_t j = 0; j < width; ++j) {
      loss.gram[i * width + j] = covariance(i, j) * (factors_[i] * factors_[j]);
    }
  }
  solver_.emplace(std::move(loss));
}

std::optional<Result> SummedFit::fit(const Task& task, double tolerance) {
  if (!solver_ || (task.penalty.l1 == 0 && task.penalty.l2 == 0)) return std::nullopt;
  const auto [objective, gap] = solver_->solve(task.penalty);
  Result result{.model = task.blank_model(),
                .progress = {.epochs = 1},
                .objective = objective,
                .gap_is_proven = true,
                .rows = sums_.given_rows};
  const auto mean_of = [&](std::int64_t j) {
    return static_cast<long double>(sums_.origin[j]) + means_[j];
  };
  long double intercept = mean_of(task.width);
  long double terms = std::abs(intercept);
  for (std::int64_t j = 0; j < task.width; ++j) {
    const double weight = solver_->weights()[j] * factors_[j];
    result.model.add(j, {&weight, 1});
    intercept -= weight * mean_of(j);
    terms += std::abs(weight * mean_of(j));
  }
  result.model.intercept = {static_cast<double>(intercept)};
  result.model.fill = fill_;
  // The mean residual is 0, so the rounding of the intercept costs only its square.
  const double off = std::numeric_limits<double>::epsilon() * static_cast<double>(terms);
  const double excess = gap + off * off;
  result.gap = excess / (objective - excess);
  if (excess < objective && result.gap <= tolerance) return result;
  return std::nullopt;
}

std::optional<Folds::Held> SummedFit::score(double tolerance) const {
  // A row's residual is a combination of its columns.
  const RowSums& rows = sums_.by_fold[left_out_];
  std::vector<double> parts(rows.one + 1);
  parts[rows.target()] = -1;
  for (std::int64_t j = 0; j < rows.one; ++j) {
    if (j < rows.target()) parts[j] = solver_->weights()[j] * factors_[j];
    parts[rows.one] -= parts[j] * means_[j];
  }
  double loss = 0;
  double size = 0;
  for (std::int64_t i = 0; i <= rows.one; ++i) {
    if (parts[i] == 0) continue;
    const double* const row = &rows.products[i * rows.stride];
    loss += parts[i] * std::transform_reduce(row + i + 1, row + rows.one + 1, parts.data() + i + 1,
                                             parts[i] * row[i] / 2);
    size += std::abs(parts[i]) * std::sqrt(row[i]);
  }
  if (!(sums_.roundoff * size * size <= tolerance * loss)) return std::nullopt;
  return Folds::Held{.loss = loss * sums_.weight_unit, .weight = rows.weight() * sums_.weight_unit};
}

}  // namespace dist::ps
