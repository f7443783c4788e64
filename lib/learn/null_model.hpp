#pragma once

#include <vector>

#include "learn/optimizer.hpp"

namespace dist::learn {

// The best model that has only intercepts.
struct NullModel {
  Weights weights;
  double objective = 0;
};

inline NullModel fit_null_model(const Setting& setting) {
  const Problem& problem = setting.problem;
  const auto rows = static_cast<double>(problem.rows);
  NullModel null;
  null.weights.assign(problem.weights(), 0.0);
  if (problem.loss == Loss::squared) {
    double& mean = null.weights[0];
    for (const double target : setting.examples.targets) mean += target;
    setting.sum({&mean, 1});
    mean /= rows;
    for (const double target : setting.examples.targets) {
      null.objective += (target - mean) * (target - mean) / (2 * rows);
    }
    setting.sum({&null.objective, 1});
    return null;
  }

  std::vector<double> counts(std::max(problem.outputs, 2));
  for (const double target : setting.examples.targets) counts[static_cast<int>(target)] += 1;
  setting.sum(counts);
  double mean_log = 0;
  for (const double count : counts) {
    null.objective -= p_log_p(count / rows);
    mean_log += std::log(count) / static_cast<double>(counts.size());
  }
  if (problem.loss == Loss::logistic) {
    null.weights[0] = std::log(counts[1] / counts[0]);
  } else {
    for (int k = 0; k < problem.outputs; ++k) null.weights[k] = std::log(counts[k]) - mean_log;
  }
  return null;
}

}  // namespace dist::learn
