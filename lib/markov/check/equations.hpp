#pragma once

#include <cmath>
#include <functional>

#include "markov/check/bounds.hpp"
#include "markov/explore/graph.hpp"
#include "parallel/comm/comm.hpp"

namespace dist::check {

using explore::Graph;
using mdp::Index;

struct Goal {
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
  const Graph& graph;
  Goal goal;
  std::span<Bounds> values;         // for each slot; open_value for those to solve
  std::span<const double> rewards;  // for each row, none negative; or empty
  double uniform_reward = 0;        // of every row, if `rewards` is empty
  std::span<Index> policy;          // a row for each state; empty if it is not wanted
  bool has_short_rewards = false;   // those below 2^32 were added up without rounding

  double reward(Index row) const { return rewards.empty() ? uniform_reward : rewards[row]; }
  // Where no step's widening covers how the reward was rounded.
  Bounds reward_bounds(Index row) const {
    const double value = reward(row), size = std::abs(value);
    if (size == 0 || (has_short_rewards && size < 0x1p32)) return exactly(value);
    const double error = size < 2 * explore::least_weight ? size : 0x1p-48 * size;
    return {value - error, value + error};
  }
};

// What the solvers may spend, and what they have spent.
struct Effort {
  // The relative error of one row's arithmetic, with that of its probabilities.
  double rounding = 0;
  // Iteration proves its bounds with this relative slack in every step, so they end about twice
  // this times the expected number of steps apart.
  double margin = 1e-10;
  std::int64_t max_sweeps = 1'000'000;  // of one component
  // Several ranks leave a component to one of them if it has at most this many states, or at most
  // a rank's share of all.
  std::int64_t most_states_gathered = 1 << 21;
  bool may_eliminate = true;
  bool may_use_fractions = false;
  int ranks_on_node = 1;  // which share its memory
  // Called many times a second. It must not communicate, and may throw an Error.
  std::function<void()> pause = [] {};

  // On this rank.
  std::int64_t sweeps = 0;
  std::int64_t components = 0;  // with a cycle
  bool has_used_margin = false;

  // Calls pause() once the work, in transitions, adds up.
  void spend(std::int64_t work) {
    constexpr std::int64_t work_between_pauses = 1 << 20;
    work_ += work;
    if (work_ < work_between_pauses) return;
    work_ = 0;
    pause();
  }
  // Collective. The same for a step that all ranks take together.
  void spend(Comm& comm, std::int64_t work);

 private:
  std::int64_t work_ = 0;
};

// Collective. Sets what follows from the graph and the ranks.
Effort effort_for(Comm& comm, const Graph& graph);

// Collective. Solves for the open states, component by component in topological order. Only own
// states' values need be set, and ghosts' are current afterwards. `levels` are the first states of
// the search's rounds, if there was one. Throws an Error with `not_converged` at the cap of sweeps.
void solve(Comm& comm, const Equations& equations, Effort& effort,
           std::span<const Index> levels = {});

// The same on one rank.
void solve_alone(const Equations& equations, Effort& effort);

// Collective. Replaces the values of the states that are not held by their backups, `count` times.
void take_steps(Comm& comm, const Equations& equations, std::span<const std::uint8_t> is_held,
                std::int64_t count, Effort& effort);

// Collective. For a Markov chain: makes `values` the mean reward of a step in the long run.
void solve_long_run(Comm& comm, const Equations& equations, Effort& effort,
                    std::span<const Index> levels);

}  // namespace dist::check
