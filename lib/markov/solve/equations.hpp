#pragma once

#include <cmath>
#include <functional>

#include "markov/model/block.hpp"
#include "markov/solve/bellman/rounding.hpp"
#include "markov/solve/thresholds.hpp"

namespace dist::markov {

struct Objective {
  bool maximize = true;
  bool is_probability = false;  // there are no rewards, and no value is above 1
  // What a path gains by staying among the open states for ever, besides its rewards: 0 or 1 for a
  // probability, 0 or infinity for a reward.
  double staying = 0;
  // Only tells the values 0, 1 and infinity from the others, which get the bounds [0, 1].
  bool graph_only = false;
};

// The best expected sum of the rewards until a state with a known value is met, and that value.
struct Equations {
  const Block& graph;  // with ghosts last, and no shared rows
  Objective objective;
  std::span<Bounds> values;          // for each slot; open_value for those to solve
  std::span<const double> rewards;   // for each row, none negative; or empty
  double uniform_reward = 0;         // of every row, if `rewards` is empty
  std::span<Index> policy;           // a row for each state; empty if it is not wanted
  bool has_short_rewards = false;    // those below 2^32 were added up without rounding
  double reward_rounding = 0x1p-48;  // of any other, relative

  double reward(Index row) const { return rewards.empty() ? uniform_reward : rewards[row]; }
  // Where no step's widening covers how the reward was rounded.
  Bounds reward_bounds(Index row) const {
    const double value = reward(row), size = std::abs(value);
    if (size == 0 || (has_short_rewards && size < 0x1p32)) return exactly(value);
    const double error = size < 2 * least_weight ? size : reward_rounding * size;
    return {value - error, value + error};
  }
};

class Progress;

// The first margin is enough for paths of this many steps within components.
inline constexpr double expected_steps = 1e4;

// What the solver of Equations may spend, and what it has spent.
struct SolverContext {
  Thresholds thresholds;
  std::int64_t max_sweeps = 0;  // of one component
  // The relative error of one row's arithmetic, with that of its probabilities.
  double rounding = 0;
  // Iteration proves its bounds with this relative slack in every step, so they end about twice
  // this times the expected number of steps apart.
  double margin = 1e-10;
  // Whether a component's bounds may be as wide for its least values as for its greatest.
  bool allows_absolute_bounds = false;
  bool may_reduce = false;  // by merging equivalent states
  double tolerance = 0;     // relative, of the whole answer
  int ranks_on_node = 1;    // which share its memory
  // Whoever orders the components, for a method that derives smaller equations from one of them.
  void (*solve_nested)(const Equations&, SolverContext&) = nullptr;
  Progress* progress = nullptr;  // if the work is to outlast a stop
  // The equations are much like the last ones, and their guesses are good. So where a component
  // has needed factors, the next starts with those, and with the guesses' policy.
  bool is_repeating = false;

  // On this rank.
  bool has_needed_factors = false;
  std::int64_t sweeps = 0;
  bool has_used_margin = false;

  // The relative width to aim at, for a method whose bounds do not widen with every step.
  double accuracy() const { return margin * expected_steps; }
};

// Collective. Sets what follows from the graph and the ranks. A probability may have more roundings
// than its row's length accounts for.
SolverContext context_for(const Block& graph, const Thresholds& thresholds, std::int64_t max_sweeps,
                          int more_roundings = 0);

// Collective. The greatest width, and the greatest lower end.
std::array<double, 2> extent_of(Group& group, std::span<const Bounds> values);

struct Tolerance {
  double relative = 1e-6;
  std::optional<double> absolute;  // replaces the relative one

  // The widest bounds that will do for a value of this size.
  double widest(double magnitude) const { return 2 * absolute.value_or(relative * magnitude); }
};

// Collective. Calls attempt(), which returns how many times too wide its answer is, with ever
// smaller margins for as long as that can help. Returns whether the last one was narrow enough.
bool narrow_down(Group& group, const Tolerance& tolerance, SolverContext& context,
                 const std::function<double()>& attempt);

}  // namespace dist::markov
