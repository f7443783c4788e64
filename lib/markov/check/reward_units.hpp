#pragma once

#include "markov/logic/labelled_model.hpp"
#include "markov/solve/budget/budget.hpp"

namespace dist::markov {

// A query's reward bounds in whole units. A structure has one counter, whose unit is the greatest
// common divisor of those of its rewards that are within its bounds.
struct RewardUnits {
  Budget budget;
  // For each limit of the first bound, the layer from which the budget ends at that limit. None if
  // no path can meet the bounds.
  std::vector<std::optional<std::int64_t>> starts;
};

// Collective. `limits` ascend, and take the place of the first bound's own, unless they are empty.
// If they are several, no other bound may be of its structure.
// The counters are in the order of the bounds, or else in one that keeps the window small.
RewardUnits reward_units(const logic::LabelledModel& model, const logic::Query& query,
                         std::span<const logic::ExprPtr> limits, bool keeps_order);

}  // namespace dist::markov
