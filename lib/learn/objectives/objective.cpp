// For dual variables s with G = the mean over rows of x * s, and whose mean is 0, the duality gap
// is a sum of terms that are never negative (the Fenchel-Young inequality):
//     mean over rows of  loss(f) + conjugate(s) - f * s,   where f are the row's scores,
//     sum over weights of  penalty(w) + conjugate of the penalty(-G) + w * G.
// The penalty's conjugate is finite everywhere only if l2 > 0. Otherwise it is 0 while no |G|
// exceeds l1, and the dual variables are scaled down until that holds.

#include "learn/objectives/objective.hpp"

#include <array>
#include <numeric>

#include "learn/objectives/feasible_dual.hpp"
#include "learn/objectives/hessian.hpp"
#include "learn/objectives/kernels.hpp"

namespace dist::learn {
namespace {

// Without l2, the estimate assumes that the objective curves in each weight by at least this share
// of what that weight's column gives alone.
constexpr double assumed_curvature = 1e-6;
// It assumes far less if there is no l1 either, and the model is too large for its Hessian to
// check the estimate.
constexpr double unchecked_curvature = 1e-10;
// Likewise for the intercept of centred columns, which is coupled to them only weakly.
constexpr double assumed_intercept_curvature = 0.1;
// The most that one rounding changes a number, relative to its size.
constexpr double roundoff = std::numeric_limits<double>::epsilon() / 2;
constexpr double long_roundoff = std::numeric_limits<long double>::epsilon() / 2;
// The part of the tolerance that rounding may take before precision is worth its cost.
constexpr double noticeable_share = 0.02;

// The most that moving one weight can gain against a linear model of the loss with this slope, if
// a move of d also costs stiffness * d^2 / 2. With no stiffness, this is the weight's term in the
// duality gap.
[[gnu::always_inline]] inline double possible_gain(double weight, double slope, Penalty penalty,
                                                   double stiffness) {
  const double curvature = penalty.l2 + stiffness;
  // A column of zeros, or of values so small that their squares are 0.
  if (!(curvature > 0)) return std::abs(slope) > penalty.l1 ? HUGE_VAL : 0;
  const double best = shrink(stiffness * weight - slope, penalty.l1) / curvature;
  const double move = best - weight;
  return -move * (slope + penalty.l2 * weight + curvature * move / 2) +
         penalty.l1 * (std::abs(weight) - std::abs(best));
}

}  // namespace

Objective::Objective(const Setting& setting, double tolerance)
    : setting_(setting),
      tolerance_(tolerance),
      curvature_(setting.problem.loss->max_curvature()),
      cells_(2 * setting.problem.keys * setting.problem.outputs),
      gradient_(setting.problem.weights()) {}

// choose_slopes(row, scores, slopes, loss) may replace the slopes that go into the gradient. It
// returns the row's term of the gap.
template <class ChooseSlopes>
Assessment Objective::pass(std::span<const double> weights, ChooseSlopes choose_slopes) {
  const Problem& problem = setting_.problem;
  const Examples& examples = setting_.examples;
  const int width = problem.outputs;
  std::ranges::fill(cells_, 0.0);
  setting_.ranks.fetch(weights.data(), width, cells_.data(), 2 * width);

  const double share = 1 / static_cast<double>(problem.rows);
  std::vector<double> means(2 + 2 * width);  // the loss, the gap, the curvatures and the slopes
  double square_of_slopes = 0;
  const auto add_rows = [&](auto outputs, auto values_of) {
    std::vector<double> scores(outputs);
    std::vector<double> slopes(outputs);
    for (std::int64_t i = 0; i < examples.size(); ++i) {
      const auto values = values_of(i);
      if (is_precise_) [[unlikely]] {
        score_row_precisely(examples.row(i), values, cells_.data(), outputs, scores.data());
      } else {
        score_row(examples.row(i), values, entries_ahead(examples, i, i + 1), cells_.data(),
                  outputs, scores.data());
      }
      const double weight = examples.weight(i) * share;
      const double loss = problem.loss->derive(scores, examples.targets[i], slopes);
      means[0] += weight * loss;
      square_of_slopes += weight * slopes[0] * slopes[0];
      for (std::size_t k = 0; k < outputs; ++k) {
        means[2 + k] += weight * curvature_at(*problem.loss, slopes, examples.targets[i], k);
      }
      means[1] += weight * choose_slopes(i, scores, slopes, loss);
      for (std::size_t k = 0; k < outputs; ++k) slopes[k] *= weight;
      add_row(examples.row(i), values, slopes.data(), outputs, cells_.data());
    }
  };
  with_outputs(width, [&](auto outputs) {
    with_values(examples, [&](auto values_of) { add_rows(outputs, values_of); });
  });
  std::copy_n(&cells_[width], width, &means[2 + width]);
  setting_.ranks.sum(means);
  setting_.ranks.accumulate(cells_.data() + width, 2 * width, gradient_.data(), width);

  rows_gap_ = means[1];
  Assessment assessment{.objective = means[0], .gap = means[1]};
  for (int k = 0; k < width; ++k) assessment.curvature.push_back(std::max(means[2 + k], 1e-30));
  if (std::isinf(problem.loss->max_curvature())) {
    square_of_slopes = setting_.ranks.total(square_of_slopes);
    curvature_ = std::max(means[2], means[0] > 0 ? square_of_slopes / (2 * means[0]) : 0);
  }
  add_penalty(weights, std::span(means).last(width), assessment);
  const double allowed = noticeable_share * tolerance_ * assessment.objective;
  if (is_precise_ || tolerance_ == 0 || !(assessment.rounding > allowed)) return assessment;
  is_precise_ = true;
  return pass(weights, choose_slopes);
}

// Adds the penalty, and the weights' terms of the gap. The free intercept lets us centre every
// column, which takes the intercept's gradient out of the others. For feasible dual variables that
// gradient is 0, so nothing is assumed about the intercept.
void Objective::add_penalty(std::span<const double> weights,
                            std::span<const double> intercept_slopes, Assessment& assessment) {
  const Problem& problem = setting_.problem;
  const std::int64_t outputs = problem.outputs;
  const Penalty penalty = problem.penalty;
  const std::vector<double>& curvature = assessment.curvature;
  const bool is_unchecked = penalty.l1 == 0 && !Hessian::cost_in_passes(problem);
  const double share = penalty.l2 > 0 ? 0 : is_unchecked ? unchecked_curvature : assumed_curvature;
  double cost = 0;
  double gap = 0;
  double square_of_terms = 0;
  double square_of_values = 0;
  for (std::int64_t slot = problem.first_penalized(); slot < problem.slots(); ++slot) {
    const Moments column = problem.moments[slot];
    const double assumed = share * column.variance();
    square_of_values += column.mean_square;
    for (std::int64_t k = 0; k < outputs; ++k) {
      const double weight = weights[slot * outputs + k];
      const double slope = gradient_[slot * outputs + k] -= column.mean * intercept_slopes[k];
      cost += penalty(weight);
      gap += possible_gain(weight, slope, penalty, assumed * curvature[k]);
      square_of_terms += weight * weight * column.mean_square;
    }
  }
  std::array totals{cost, gap, square_of_terms, square_of_values};
  setting_.ranks.sum(totals);
  const double loss = assessment.objective;
  gap = totals[1];
  if (penalty.l2 > 0) {
    // The gradient is known only up to a rounding of its terms, and these terms of the gap are its
    // square over 2 * l2.
    const double unseen = roundoff * roundoff * totals[3] * curvature_ * loss;
    gap = std::pow(std::sqrt(std::max(gap, 0.0)) + std::sqrt(unseen / penalty.l2), 2);
  }
  gap += assessment.gap;
  for (std::int64_t k = 0; k < outputs; ++k) {
    gap += possible_gain(0, intercept_slopes[k], {}, assumed_intercept_curvature * curvature[k]);
  }
  assessment.objective += totals[0];
  assessment.rounding = rounding_of(weights, loss, totals[2], intercept_slopes);
  // No objective is negative, so that is the gap if nothing better is known.
  assessment.gap = gap < assessment.objective ? std::max(gap, 0.0) : assessment.objective;
}

// By Minkowski's inequality, a bound on the sum of the sizes of a score's terms, in the root mean
// square. It costs a root for each feature, and is the tighter one where a few terms dwarf the
// rest.
double Objective::size_of_terms(std::span<const double> weights) const {
  const Problem& problem = setting_.problem;
  double size = 0;
  for (std::int64_t i = 0; i < problem.weights(); ++i) {
    size += std::abs(weights[i]) * std::sqrt(problem.moments[i / problem.outputs].mean_square);
  }
  return setting_.ranks.total(size);
}

// If the scores are off by e in the root mean square, the mean loss is off by at most
// e * slope + curvature * e^2 / 2. A loss that is never negative has slope^2 <= 2 * curvature *
// loss.
double Objective::rounding_of(std::span<const double> weights, double loss, double square_of_terms,
                              std::span<const double> intercept_slopes) const {
  const Problem& problem = setting_.problem;
  const int outputs = problem.outputs;
  std::vector<double> sums(2 * outputs + 1);  // the saved intercepts, their terms' sizes, and ours
  for (int k = 0; k < outputs && problem.has_intercept(); ++k) {
    sums[k] = weights[k] + problem.target_shift;
    sums.back() += weights[k] * weights[k];
  }
  for (auto slot = problem.first_penalized(); slot < std::ssize(problem.shifts); ++slot) {
    for (int k = 0; k < outputs; ++k) {
      const double term = weights[slot * outputs + k] * problem.shifts[slot];
      sums[k] -= term;
      sums[outputs + k] += std::abs(term);
    }
  }
  setting_.ranks.sum(sums);
  if (loss == 0 && square_of_terms == 0) return 0;  // the targets are all the same

  const double curvature = curvature_;
  const auto terms = static_cast<double>(problem.longest_row + 1);
  // A term is rounded when its column is centred and scaled, when its weight is saved, and in each
  // addition.
  const double of_a_term = 4 * roundoff + terms * (is_precise_ ? long_roundoff : roundoff);
  double size = std::sqrt(terms * (square_of_terms + sums.back()));  // by Cauchy and Schwarz
  if (is_precise_) size = std::min(size, size_of_terms(weights));
  const double of_scores = of_a_term * size;
  double rounding = of_scores * (std::sqrt(2 * curvature * loss) + curvature * of_scores);
  // The saved intercept is off by the same in every row, so only the mean slope counts.
  for (int k = 0; k < outputs; ++k) {
    const double off = roundoff * std::abs(sums[k]) + 2 * long_roundoff * sums[outputs + k];
    rounding += off * (std::abs(intercept_slopes[k]) + curvature * off);
  }
  return rounding;
}

Assessment Objective::assess(std::span<const double> weights) {
  slopes_.resize(setting_.examples.size() * setting_.problem.outputs);
  return pass(weights, [&](std::int64_t i, const auto& /*scores*/, const auto& slopes, double) {
    std::ranges::copy(slopes, &slopes_[i * slopes.size()]);
    return 0.0;
  });
}

Assessment Objective::assess_with_duals(std::span<const double> weights,
                                        std::span<const double> duals) {
  const FeasibleDual feasible(setting_, duals);
  double scale = 1;
  const auto take_duals = [&](std::int64_t i, const auto& scores, auto& slopes, double loss) {
    feasible.slopes_of(i, slopes);
    for (double& slope : slopes) slope *= scale;
    return loss + setting_.problem.loss->conjugate(slopes, setting_.examples.targets[i]) -
           std::inner_product(scores.begin(), scores.end(), slopes.begin(), 0.0);
  };
  Assessment assessment = pass(weights, take_duals);
  const Problem& problem = setting_.problem;
  assessment.is_proven = problem.penalty.allows_proof();
  if (problem.penalty.l2 > 0 || !assessment.is_proven) return assessment;

  scale = feasible_scale(assessment.objective);
  if (scale < 1) assessment = pass(weights, take_duals);
  double of_weights = 0;
  for (auto i = problem.first_penalized() * problem.outputs; i < problem.weights(); ++i) {
    of_weights += problem.penalty(weights[i]) + weights[i] * gradient_[i];
  }
  const double gap = rows_gap_ + setting_.ranks.total(of_weights);
  assessment.gap = gap < assessment.objective ? std::max(gap, 0.0) : assessment.objective;
  assessment.is_proven = true;
  return assessment;
}

// The factor that brings gradient() within l1, however its terms were rounded. `loss` is the mean
// loss or more. A loss that is bounded below can have any slope between one of its own and 0.
double Objective::feasible_scale(double loss) const {
  const Problem& problem = setting_.problem;
  const double unseen = roundoff * std::sqrt(2 * curvature_ * loss);
  double steepest = problem.penalty.l1;
  for (auto i = problem.first_penalized() * problem.outputs; i < problem.weights(); ++i) {
    const double size = std::sqrt(problem.moments[i / problem.outputs].mean_square);
    steepest = std::max(steepest, std::abs(gradient_[i]) + unseen * size);
  }
  setting_.ranks.max({&steepest, 1});
  return problem.penalty.l1 / steepest;
}

}  // namespace dist::learn
