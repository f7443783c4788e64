#include "learn/objective.hpp"

#include <array>
#include <numeric>
#include <vector>

#include "learn/kernels.hpp"

namespace dist::learn {
namespace {

// Where l2 gives a weight less curvature than this share of what its column has alone, the gap
// assumes this much. Without l2 and l1 nothing could be said otherwise.
constexpr double assumed_curvature = 1e-6;
// Likewise for the intercept of centred columns, which is coupled to them only weakly.
constexpr double assumed_intercept_curvature = 0.1;

// The most that moving one weight can gain against a linear model of the loss with this slope, if
// a move of d also costs stiffness * d^2 / 2. With no stiffness, this is the weight's term in the
// duality gap.
double possible_gain(double weight, double slope, Penalty penalty, double stiffness) {
  const double curvature = penalty.l2 + stiffness;
  if (!(curvature > 0)) return 0;  // a column of zeros
  const double best = shrink(stiffness * weight - slope, penalty.l1) / curvature;
  const double move = best - weight;
  return -move * (slope + penalty.l2 * weight + curvature * move / 2) +
         penalty.l1 * (std::abs(weight) - std::abs(best));
}

// Adds the penalty, and the weights' terms of the gap. The free intercept lets us centre every
// column, which takes the intercept's gradient out of the others.
template <class Real>
Assessment add_penalty(const Problem& problem, std::span<const double> weights,
                       std::span<Real> gradient, Assessment of_rows) {
  auto [objective, gap, curvature] = of_rows;
  const std::int64_t outputs = problem.outputs;
  const Penalty penalty = problem.penalty;
  for (std::int64_t k = 0; k < outputs; ++k) {
    gap += possible_gain(weights[k], gradient[k], {}, assumed_intercept_curvature * curvature);
  }
  for (std::int64_t key = 1; key < problem.keys(); ++key) {
    const Moments& column = problem.moments[key];
    const double stiffness =
        std::max(assumed_curvature * curvature * column.variance() - penalty.l2, 0.0);
    for (std::int64_t k = 0; k < outputs; ++k) {
      const double weight = weights[key * outputs + k];
      const double slope = gradient[key * outputs + k] - column.mean * gradient[k];
      objective += penalty(weight);
      gap += possible_gain(weight, slope, penalty, stiffness);
    }
  }
  // No objective is negative. The order of the arguments keeps a NaN.
  return {objective, std::min(std::max(gap, 0.0), objective), curvature};
}

double curvature_at(Loss loss, std::span<const double> slopes) {
  if (loss == Loss::squared) return 1;
  double total = 0;
  for (const double slope : slopes) total += std::abs(slope) * (1 - std::abs(slope));
  return total / static_cast<double>(slopes.size());
}

// Means over all rows of the loss, of row_gap(loss, row, scores, slopes, value) and of the
// curvature.
template <class RowGap>
Assessment pass_over_rows(const Problem& problem, const Examples& examples,
                          std::span<const double> weights, const SumOverRanks& sum,
                          RowGap row_gap) {
  std::array<double, 3> totals{};
  with_loss(problem.loss, problem.outputs, [&](auto loss) {
    std::vector<double> scores(loss.outputs());
    std::vector<double> slopes(loss.outputs());
    for (std::int64_t i = 0; i < examples.size(); ++i) {
      if (i + 1 < examples.size())
        prefetch_row(examples.row(i + 1), weights.data(), loss.outputs());
      score_row(examples.row(i), weights.data(), loss.outputs(), scores.data());
      const double value = loss.derive(scores.data(), examples.targets[i], slopes.data());
      totals[0] += value;
      totals[1] += row_gap(loss, i, scores, slopes, value);
      totals[2] += curvature_at(problem.loss, slopes);
    }
  });
  sum(totals);
  const auto rows = static_cast<double>(problem.rows);
  return {totals[0] / rows, totals[1] / rows, std::max(totals[2] / rows, 1e-30)};
}

}  // namespace

Assessment assess(const Problem& problem, const Examples& examples, std::span<const double> weights,
                  std::span<double> gradient, const SumOverRanks& sum) {
  std::ranges::fill(gradient, 0.0);
  const Assessment of_rows = pass_over_rows(
      problem, examples, weights, sum,
      [&](auto loss, std::int64_t i, const auto& /*scores*/, const auto& slopes, double /*value*/) {
        add_row(examples.row(i), slopes.data(), loss.outputs(), gradient.data());
        return 0.0;
      });
  sum(gradient);
  const double share = 1 / static_cast<double>(problem.rows);
  for (double& slope : gradient) slope *= share;
  return add_penalty(problem, weights, gradient, of_rows);
}

Assessment assess_with_duals(const Problem& problem, const Examples& examples,
                             std::span<const double> weights, std::span<const double> slopes,
                             std::span<const float> gradient, const SumOverRanks& sum) {
  const Assessment of_rows = pass_over_rows(
      problem, examples, weights, sum,
      [&](auto loss, std::int64_t i, const auto& scores, const auto& /*slopes*/, double value) {
        // The slack in the Fenchel-Young inequality.
        const double* dual = &slopes[i * loss.outputs()];
        return value + loss.conjugate(dual, examples.targets[i]) -
               std::inner_product(scores.begin(), scores.end(), dual, 0.0);
      });
  return add_penalty(problem, weights, gradient, of_rows);
}

}  // namespace dist::learn
