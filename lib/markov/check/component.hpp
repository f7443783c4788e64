#pragma once

#include "markov/check/backup.hpp"

namespace dist::check {

// Some open states that lead to no other open state, by themselves. The graph has their rows, in
// order, and only the transitions among them.
struct Component {
  Graph graph;
  explore::Array<Exit> exits;  // for each row

  // Appends a state. number[slot] is what its open successors are called here.
  void add(const Equations& equations, Index state, std::span<const Index> number,
           double rounding) {
    for (const Index row : equations.graph.rows_of(state)) {
      exits.push_back(split_row(equations, state, row, rounding, [&](Index slot, double chance) {
        graph.add_transition(number[slot], chance);
      }));
      graph.end_row();
    }
    graph.end_state();
  }
};

// Throws an InputError unless a component of these states can be built and solved.
void require_room(const Graph& graph, std::span<const Index> states, const Effort& effort);

struct ComponentSolution {
  std::vector<Bounds> values;  // for each slot
  std::vector<Index> policy;   // a row for each state
};

// Hands a solution of these states back to the equations that they came from.
void adopt(const Equations& equations, std::span<const Index> states, const Graph& graph,
           const ComponentSolution& solution);

}  // namespace dist::check
