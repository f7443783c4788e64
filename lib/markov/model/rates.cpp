#include "markov/model/rates.hpp"

namespace dist::markov {

Model embedded_chain(const Model& uniformised, double uniform_rate) {
  Model jumps{.total_states = uniformised.total_states,
              .first_state = uniformised.first_state,
              .first_row = uniformised.first_row,
              .action = uniformised.action};
  jumps.rewards.resize(1);
  for (Index state = jumps.first_state; state < uniformised.block().end; ++state) {
    for (const Index row : uniformised.rows_of(state - jumps.first_state)) {
      double leaving = 0;
      for (const Index k : uniformised.transitions_of(row))
        leaving += uniformised.next_state[k] != state ? uniformised.probability[k] : 0;
      for (const Index k : uniformised.transitions_of(row)) {
        if (uniformised.next_state[k] != state)
          jumps.add_transition(uniformised.next_state[k], uniformised.probability[k] / leaving);
      }
      if (leaving == 0) jumps.add_transition(state, 1);
      jumps.end_row();
      jumps.rewards[0].push_back(leaving * uniform_rate);
    }
  }
  return jumps;
}

}  // namespace dist::markov
