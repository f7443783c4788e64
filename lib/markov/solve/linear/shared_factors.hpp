#pragma once

#include "markov/solve/linear/multifrontal.hpp"
#include "markov/solve/linear/thresholds.hpp"

namespace dist::linear {

// Collective. Multifrontal factors on several ranks, whose methods are collective too. Each rank
// factors a subtree of the dissection, and teams of ranks share the fronts above (see Teams). The
// rows may lie in any blocks: their entries travel to the fronts.
//
// Null if factoring would exceed the budget. May throw AgreedStop.
std::unique_ptr<Multifrontal> plan_shared_factors(Group& group, const System& pattern,
                                                  FactorBudget budget, const Thresholds& thresholds,
                                                  bool in_float64);

}  // namespace dist::linear
