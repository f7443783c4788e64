#include "markov/solve/thresholds.hpp"

#include <cstdlib>

namespace dist::markov {

Thresholds Thresholds::lowered(int level) {
  if (level <= 0) return {};
  Thresholds lower{.small_states = 0,
                   .least_mean_depth = 0,
                   .poll_period = 1,
                   .small_chain = 0,
                   .least_coloured = 0,
                   .least_shared_states = 2,
                   .least_reduced_work = 1,
                   .work_a_partial_transition = 1,
                   .lingering_iterations = 4,
                   .least_long_steps = 0,
                   .bisimulation_share = 1e9,
                   .partition = {.least_states = 0, .cached_states = 16, .near_distance = 4}};
  lower.linear.least_shared_rows = 3;
  if (level == 1) return lower;
  lower.cached_values = lower.scattered_distance = lower.narrow_row = 0;
  lower.plain_krylov_steps = lower.relaxed_krylov_steps = 1;
  lower.least_elimination_budget = lower.most_states_gathered = lower.most_squared_states = 0;
  lower.may_solve_directly = level == 2;
  lower.may_follow_increments = false;
  lower.may_solve_as_total = level != 3;
  lower.linear = {.dense_rows = 2,
                  .elimination_work = 0,
                  .dissection_work = level == 2 ? 1e5 : 0,
                  .least_shared_rows = 3,
                  .coarsest_size = 12};
  return lower;
}

Thresholds Thresholds::usual() {
  static const char* const level = std::getenv("DIST_TEST_THRESHOLDS");
  return lowered(level == nullptr ? 0 : *level - '0');
}

}  // namespace dist::markov
