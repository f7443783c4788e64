#pragma once

#include "learn/objectives/problem.hpp"

namespace dist::learn {

// The best model of intercepts alone: the mean target or its log, the log-odds of the classes, or
// the mean sign of each class against the rest.
struct NullModel {
  Weights weights;
  double objective = 0;
};

// Collective.
NullModel fit_null_model(const Setting& setting);

}  // namespace dist::learn
