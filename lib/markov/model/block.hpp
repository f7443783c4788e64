#pragma once

#include <algorithm>
#include <span>

#include "base/interval.hpp"
#include "markov/model/model.hpp"

namespace dist::mdp {

// The positions in a rank's vector of values. The block's own states lie side by side in it; the
// other slots hold copies of other blocks' values.
struct Slots {
  Index first_own = 0;
  Index count = 0;
};

// What the kernels read: a view of a Model in which payoffs are costs and next states are slots.
// Both may lie outside the model, so that one constant model serves many solves.
struct Block {
  // The view of a model of costs whose slots are the numbers of all its states.
  explicit Block(const Model& model)
      : total_states(model.total_states),
        first_state(model.first_state),
        slots{model.first_state, model.total_states},
        first_row(model.first_row),
        first_transition(model.first_transition),
        distribution(model.distribution),
        action(model.action),
        next_slot(model.next_state),
        cost(model.payoff),
        probability(model.probability) {}

  Index total_states, first_state;
  Slots slots;
  std::span<const Index> first_row, first_transition, distribution, action, next_slot;
  std::span<const double> cost, probability;

  Index states() const { return static_cast<Index>(first_row.size()) - 1; }
  Index rows() const { return static_cast<Index>(cost.size()); }
  Index transitions() const { return static_cast<Index>(probability.size()); }
  Index distributions() const { return static_cast<Index>(first_transition.size()) - 1; }
  Range range() const { return {first_state, first_state + states()}; }
  Index slot_of(Index state) const { return slots.first_own + state; }

  Indices all_states() const { return {0, states()}; }
  Indices rows_of(Index state) const { return {first_row[state], first_row[state + 1]}; }
  Index distribution_of(Index row) const { return distribution.empty() ? row : distribution[row]; }
  Indices transitions_of(Index row) const {
    const Index own = distribution_of(row);
    return {first_transition[own], first_transition[own + 1]};
  }

  // A row without transitions ends the process. Only the solver makes such rows.
  bool stops(Index row) const { return transitions_of(row).size() == 0; }
  bool is_self_loop(Index state, Index row) const {
    const Indices transitions = transitions_of(row);
    return transitions.size() == 1 && next_slot[transitions.first] == slot_of(state);
  }
  template <class Test>
  bool any_row(Index state, const Test& test) const {
    for (const Index row : rows_of(state)) {
      if (test(row)) return true;
    }
    return false;
  }
  // Such a state is worth its least cost for ever.
  bool is_absorbing(Index state) const {
    return !any_row(state, [&](Index row) { return !is_self_loop(state, row); });
  }
  double least_cost(Index state) const {
    double least = infinity;
    for (const Index row : rows_of(state)) least = std::min(least, cost[row]);
    return least;
  }
};

}  // namespace dist::mdp
