#pragma once

#include "markov/solve/bellman/intervals.hpp"

#include "markov/model/subdomain.hpp"

namespace dist::markov {

// Some open states that lead to no other open state, by themselves. The graph has their rows, in
// order, and only the transitions among them.
struct Component {
  Subdomain graph;
  Array<Exit> exits;  // for each row
  // The states' values in the equations that they came from, which hold their guesses.
  struct Origin {
    std::span<Bounds> values;
    std::span<const Index> states;

    Bounds& operator[](Index state) const { return values[states[state]]; }
  } origin;

  // The row's reward and expected value, with no allowance for rounding.
  Pair value_of(Index row, std::span<const Bounds> values) const {
    Pair sum = exits[row].payoff();
    for (const Index k : graph.transitions_of(row))
      sum += graph.probability[k] * pair_of(values[graph.next_slot[k]]);
    return sum;
  }
};

// A component, or a part of one, while it is built.
struct ComponentRows {
  Model graph;
  Array<Exit> exits;

  // Collective.
  Component link(Group& group, Component::Origin origin) && {
    return {{group, std::move(graph), Numbering::ghosts_last}, std::move(exits), origin};
  }

  // Appends a state. number[slot] - first is what its open successors are called here.
  void add(const Equations& equations, Index state, std::span<const Index> number, double rounding,
           Index first = 0) {
    for (const Index row : equations.graph.rows_of(state)) {
      exits.push_back(split_row(equations, state, row, rounding, [&](Index slot, double chance) {
        graph.add_transition(number[slot] - first, chance);
      }));
      graph.end_row();
    }
    graph.end_state();
  }
};

// If all its states were one component.
double bytes_to_solve(const Block& graph);
// Throws an InputError unless a component of these states can be built and solved.
void require_room(const Block& graph, std::span<const Index> states, const SolverContext& context);

// Collective. The component of these states, in this order, each on its own rank.
Component restrict_to(const Equations& equations, std::span<const Index> states,
                      const SolverContext& context);

struct ComponentSolution {
  std::vector<Bounds> values;  // for each slot
  std::vector<Index> policy;   // a row for each state
};

// Hands a solution of these states back to the equations that they came from.
void adopt(const Equations& equations, std::span<const Index> states,
           std::span<const Index> first_row, const ComponentSolution& solution);

}  // namespace dist::markov
