// What the graph tells of a component. Once its end components are collapsed, every policy either
// leaves it or pays without end. The states of value 0, 1 and infinity are then plain attractors,
// and the other states' equations have one solution.

#include "markov/check/solve_component.hpp"

#include "markov/check/iteration.hpp"
#include "markov/check/quotient.hpp"

namespace dist::check {
namespace {

using Rows = Attractors::Rows;

class Analysis {
 public:
  Analysis(Comm& comm, const Component& component, const Attractors& attractors, const Goal& goal)
      : comm_(comm),
        graph_(component.graph),
        exits_(component.exits),
        attractors_(attractors),
        goal_(goal),
        solution_{std::vector<Bounds>(graph_.slots(), open_value),
                  {graph_.first_row.begin(), graph_.first_row.end() - 1}} {}

  ComponentSolution run() && {
    if (!goal_.is_probability && goal_.maximize) {
      const Attractor endless =
          attractors_.find(Rows::some, [&](Index, Index row) { return is_endless(row); });
      fix(endless, true, infinity);
    }
    if (!goal_.is_probability && !goal_.maximize) find_unavoidable_infinities();

    const auto is_positive = [&](Index, Index row) {
      return exits_[row].reward > 0 || exits_[row].value.high > 0;
    };
    fix(attractors_.find(goal_.maximize ? Rows::some : Rows::all, is_positive), false, 0);
    if (goal_.is_probability) {
      const auto may_fail = [&](Index, Index row) {
        return exits_[row].probability > 0 && exits_[row].value.low < 1;
      };
      fix(attractors_.find(goal_.maximize ? Rows::all : Rows::some, may_fail), false, 1);
    }
    return std::move(solution_);
  }

 private:
  bool is_endless(Index row) const { return exits_[row].value.low == infinity; }

  // Gives this value to the states that were found, or to the others, with a row that earns it.
  void fix(const Attractor& attractor, bool found, double value) {
    for (Index slot = 0; slot < graph_.slots(); ++slot) {
      if ((attractor.is_found[slot] != 0) != found || !is_open(solution_.values[slot])) continue;
      solution_.values[slot] = exactly(value);
      if (slot >= graph_.states()) continue;
      Index& row = solution_.policy[slot];
      row = found ? attractor.last_row[slot] : graph_.first_row[slot];
      while (!found && attractor.is_hit[row] != 0) ++row;
    }
  }

  // A state is finite if some policy leaves for certain, by rows that risk no infinite state. This
  // leaves such a policy in the solution.
  void find_unavoidable_infinities() {
    std::vector<std::uint8_t> is_trapped(graph_.states());
    while (true) {
      const Attractor doomed = attractors_.find(Rows::all, [&](Index state, Index row) {
        return is_trapped[state] != 0 || is_endless(row);
      });
      Attractor leaving = attractors_.find(
          Rows::some, [&](Index, Index row) { return exits_[row].probability > 0; },
          [&](Index row) { return doomed.is_hit[row] == 0; });
      if (!on_any_rank(comm_,
                       std::ssize(doomed.order) + std::ssize(leaving.order) < graph_.states())) {
        solution_.policy = std::move(leaving.last_row);
        fix(doomed, true, infinity);
        return;
      }
      for (Index state = 0; state < graph_.states(); ++state)
        is_trapped[state] = 1 - leaving.is_found[state];
    }
  }

  Comm& comm_;
  const Graph& graph_;
  const explore::Array<Exit>& exits_;
  const Attractors& attractors_;
  const Goal& goal_;
  ComponentSolution solution_;
};

ComponentSolution solve_collapsed(Comm& comm, const Component& component,
                                  const Attractors& attractors, const Goal& goal, Effort& effort) {
  ComponentSolution solution = Analysis(comm, component, attractors, goal).run();
  if (goal.graph_only) {
    std::ranges::replace(solution.values, open_value, Bounds{0, 1});
  } else if (on_any_rank(comm, std::ranges::any_of(solution.values, is_open))) {
    iterate(comm, component, attractors, goal, effort, solution);
  }
  return solution;
}

}  // namespace

ComponentSolution solve_component(Comm& comm, const Component& component, const Goal& goal,
                                  Effort& effort) {
  if (comm.rank() == 0) ++effort.components;
  const Attractors attractors(comm, component.graph, effort);
  // A minimising policy has no wish to stay where that costs something.
  Attractor leaving = attractors.find(Rows::all, [&](Index, Index row) {
    return component.exits[row].probability > 0 ||
           (!goal.maximize && component.exits[row].reward > 0);
  });
  if (!on_any_rank(comm, std::ssize(leaving.order) < component.graph.states())) {
    return solve_collapsed(comm, component, attractors, goal, effort);
  }

  std::vector<std::uint8_t> may_stay = std::move(leaving.is_hit);
  for (std::uint8_t& flag : may_stay) flag = 1 - flag;
  const Quotient quotient(comm, component, may_stay, goal, effort);
  const Component& collapsed = quotient.component();
  ComponentSolution solution =
      solve_collapsed(comm, collapsed, Attractors(comm, collapsed.graph, effort), goal, effort);
  solution.policy = quotient.lift(solution.policy, attractors);
  return solution;
}

}  // namespace dist::check
