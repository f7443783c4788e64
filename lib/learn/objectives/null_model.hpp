#pragma once

#include "learn/objectives/problem.hpp"

namespace dist::learn {

// A model of intercepts alone: the mean target, or the log-odds of the classes. For the logistic,
// softmax and squared losses it is the best such model.
struct NullModel {
  Weights weights;
  double objective = 0;
};

// Collective.
NullModel fit_null_model(const Setting& setting);

}  // namespace dist::learn
