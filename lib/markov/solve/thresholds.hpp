#pragma once

#include "base/index.hpp"
#include "markov/graph/partition_limits.hpp"
#include "markov/solve/linear/thresholds.hpp"

namespace dist::markov {

// The sizes at which the solver changes its means. No answer depends on them. Tests lower them, so
// that small models take the paths of large ones.
struct Thresholds {
  // Policy iteration solves a model with at most this many states in float64 from the start, and
  // `automatic` goes straight to it: the factors then cost less than a few sweeps.
  Index small_states = 500;
  // Above this many slots, a backup prefetches values that lie `scattered_distance` apart. That
  // takes a fifth off a random model's time, and is a loss while the values fit in a cache.
  Index cached_values = 1 << 20;
  Index scattered_distance = 1 << 16;
  // The widest row whose columns a policy's sweeps store in 16 bits.
  Index narrow_row = 65'535;
  // An order from the goal pays only if states lie this many steps from it, in the mean.
  double least_mean_depth = 16;
  // BiCGStab gets this many steps with Gauss-Seidel, then this many with relaxed factors, before
  // multigrid takes over.
  int plain_krylov_steps = 5;
  int relaxed_krylov_steps = 50;
  // Within an iteration, Hooks::poll is called whenever a rank has visited about this many states.
  std::int64_t poll_period = 4'000'000;

  // A strongly connected chain of up to this many states is eliminated at once, for bounds as tight
  // as float64 allows. A larger one takes turns with sweeps, from this many operations on.
  Index small_chain = 4096;
  std::int64_t least_elimination_budget = 1 << 20;
  bool may_solve_directly = true;
  bool may_follow_increments = true;
  bool may_solve_as_total = true;
  // Several ranks leave a component to one of them if it has at most this many states, or at most
  // a quarter of a rank's share of all. With 0, they never do.
  std::int64_t most_states_gathered = 1 << 17;
  // No more open states than these go to one rank all together.
  std::int64_t least_coloured = 4096;
  // A model is explored on one rank until it has this many states, and a wide frontier.
  Index least_shared_states = 8192;
  // A model is reduced once its search has visited about this many states. For every so many
  // visits, its likeliest part gets one transition.
  std::int64_t least_reduced_work = 2048;
  std::int64_t work_a_partial_transition = 16;
  // The total criterion turns to relative bounds after this many iterations, if a policy may
  // linger. With 0 it never does, even at the limit of its precision.
  std::int64_t lingering_iterations = 256;
  // A ctmc of up to this many states may be squared as a dense matrix.
  std::int64_t most_squared_states = 3000;
  // From this many steps on, a bounded operator looks for the states that cannot matter, and may
  // spend this share of its work on merging bisimilar ones.
  std::int64_t least_long_steps = 32;
  double bisimulation_share = 1.0 / 12;

  linear::Thresholds linear;
  PartitionLimits partition;

  // From level 1 on, every model is large. At 2, policies are evaluated by nested dissection, and
  // at 3 by multigrid or by sweeps alone. From 2 on, no component is left to one rank. Level 4 is 3
  // with components solved as totals.
  static Thresholds lowered(int level);
  // The defaults, or those of the level in $DIST_TEST_THRESHOLDS.
  static Thresholds usual();
};

}  // namespace dist::markov
