#include "learn/objectives/null_model.hpp"

#include <array>
#include <vector>

namespace dist::learn {

NullModel fit_null_model(const Setting& setting) {
  const auto& [problem, examples, ranks] = setting;
  const auto rows = static_cast<double>(problem.rows);
  std::vector<double> intercepts(problem.outputs);
  std::vector<double> slopes(problem.outputs);
  double total = 0;
  if (problem.loss->labels() == Labels::numbers) {
    double sum = 0;
    std::array ends{-HUGE_VAL, -HUGE_VAL};  // the least target, negated, and the largest
    for (std::int64_t i = 0; i < examples.size(); ++i) {
      sum += examples.weight(i) * examples.targets[i];
      ends = {std::max(ends[0], -examples.targets[i]), std::max(ends[1], examples.targets[i])};
    }
    ranks.max(ends);
    // Targets that are all the same must be fitted exactly, as no gap is relative to 0.
    const double mean = std::clamp(ranks.total(sum) / rows, -ends[0], ends[1]);
    intercepts[0] = problem.loss->has_log_link() ? std::log(mean) : mean;
    for (std::int64_t i = 0; i < examples.size(); ++i) {
      total += examples.weight(i) * problem.loss->derive(intercepts, examples.targets[i], slopes);
    }
    total = ranks.total(total);
  } else {
    const int classes = std::max(problem.outputs, 2);
    std::vector<double> weights(classes);
    for (std::int64_t i = 0; i < examples.size(); ++i) {
      weights[static_cast<int>(examples.targets[i])] += examples.weight(i);
    }
    ranks.sum(weights);
    double mean_log = 0;
    for (const double weight : weights) mean_log += std::log(weight) / classes;
    for (int k = 0; k < problem.outputs; ++k) intercepts[k] = std::log(weights[k]) - mean_log;
    if (problem.outputs == 1) intercepts[0] = std::log(weights[1] / weights[0]);
    for (int k = 0; k < problem.outputs && problem.loss->labels() == Labels::each_class; ++k) {
      intercepts[k] = 2 * weights[problem.outputs == 1 ? 1 : k] / rows - 1;
    }
    for (int k = 0; k < classes; ++k) {
      total += weights[k] * problem.loss->derive(intercepts, k, slopes);
    }
  }

  NullModel null{.objective = total / rows};
  null.weights.assign(problem.weights(), 0.0);
  if (problem.has_intercept()) std::ranges::copy(intercepts, null.weights.begin());
  return null;
}

}  // namespace dist::learn
