#pragma once

#include <vector>

#include "base/array.hpp"
#include "markov/model/model.hpp"

namespace dist::explore {

using mdp::Index;

// A probability or a reward that is too near to 0 for float64's full precision is stored with this
// size, so that the graph is the true one. A bound that is relative to each value must allow for
// it.
inline constexpr double least_weight = 0x1p-1022;

// A rank's states, their choices (rows) and the choices' transitions.
//
// A transition leads to a slot: one of the rank's own states, or after them a ghost, which stands
// for a state of another rank. Unlike in mdp::Model, a row's transitions come in any order and may
// repeat a slot, and the states have no global numbers.
struct Graph {
  Array<Index> first_row{0};         // for each state, and one past the last
  Array<Index> first_transition{0};  // for each row, and one past the last
  Array<Index> next;                 // for each transition
  Array<double> probability;         // for each transition; positive

  // Both are empty on one rank.
  std::vector<Index> first_ghost;           // for each rank, and one past the last
  std::vector<std::vector<Index>> read_by;  // for each rank: our states, in its ghosts' order

  Index states() const { return static_cast<Index>(first_row.size()) - 1; }
  Index rows() const { return static_cast<Index>(first_transition.size()) - 1; }
  Index transitions() const { return static_cast<Index>(probability.size()); }
  Index slots() const { return first_ghost.empty() ? states() : first_ghost.back(); }

  mdp::Indices rows_of(Index state) const { return {first_row[state], first_row[state + 1]}; }
  mdp::Indices transitions_of(Index row) const {
    return {first_transition[row], first_transition[row + 1]};
  }
  std::span<const Index> successors_of_row(Index row) const {
    return {next.data() + first_transition[row], next.data() + first_transition[row + 1]};
  }
  std::span<const Index> successors(Index state) const {
    return {next.data() + first_transition[first_row[state]],
            next.data() + first_transition[first_row[state + 1]]};
  }

  void add_transition(Index slot, double chance) {
    next.push_back(slot);
    probability.push_back(chance);
  }
  void end_row() { first_transition.push_back(transitions()); }
  void end_state() { first_row.push_back(rows()); }
};

}  // namespace dist::explore
