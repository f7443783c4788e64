#pragma once

#include <optional>

#include "markov/solve/iterate.hpp"

namespace dist::markov {

// The block's states, breadth first backwards from the goals: the cheapest states in which one can
// mostly stay or, under the total criterion, those that can stop. A sweep in this order meets a
// state after its likely successors, and neighbours in it seldom depend on each other. With
// the estimate below, it takes a queue of 200,000 states at discount 0.999 from 2.2 s to 0.3 s.
struct GoalOrder {
  Scratch<Index> states;
  std::vector<std::int64_t> round_ends;  // a round builds on the other ranks' earlier rounds
  double goal_cost = 0;                  // of a step there
  bool is_certain = false;               // the process goes there, whatever an estimate may suggest
  double mean_depth = 0;                 // in steps from a goal
};

// Collective. Nothing if the model has no goal, or if all of it is so near one that the order
// would only spoil the locality of the states' own numbering.
std::optional<GoalOrder> order_from_goals(Iterate& iterate, double least_mean_depth);

// Collective. Replaces the values by those of one sweep outwards from the goals.
void estimate_values(Iterate& iterate, const GoalOrder& order);

}  // namespace dist::markov
