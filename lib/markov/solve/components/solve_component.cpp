// What the graph tells of a component. Once its end components are collapsed, every policy either
// leaves it or pays without end. The states of value 0, 1 and infinity are then plain search,
// and the other states' equations have one solution.

#include "markov/solve/components/solve_component.hpp"

#include "markov/solve/components/iteration.hpp"
#include "markov/transform/quotient.hpp"

namespace dist::markov {
namespace {

using Rows = Attractor::Rows;

class GraphAnalysis {
 public:
  GraphAnalysis(const Component& component, const BackwardSearch& search,
                const Objective& objective)
      : graph_(component.graph),
        exits_(component.exits),
        search_(search),
        objective_(objective),
        solution_{std::vector<Bounds>(graph_.slots.count, open_value),
                  {graph_.first_row.begin(), graph_.first_row.end() - 1}} {}

  ComponentSolution run() && {
    if (!objective_.is_probability && objective_.maximize) {
      const Attractor endless =
          search_.attractor(Rows::some, [&](Index, Index row) { return is_endless(row); });
      fix(endless, true, infinity);
    }
    if (!objective_.is_probability && !objective_.maximize) find_unavoidable_infinities();

    const auto is_positive = [&](Index, Index row) {
      return exits_[row].reward > 0 || exits_[row].value.high > 0;
    };
    fix(search_.attractor(objective_.maximize ? Rows::some : Rows::all, is_positive), false, 0);
    if (objective_.is_probability) {
      const auto may_fail = [&](Index, Index row) {
        return exits_[row].probability > 0 && exits_[row].value.low < 1;
      };
      fix(search_.attractor(objective_.maximize ? Rows::all : Rows::some, may_fail), false, 1);
    }
    return std::move(solution_);
  }

 private:
  bool is_endless(Index row) const { return exits_[row].value.low == infinity; }

  // Gives this value to the states that were found, or to the others, with a row that earns it.
  void fix(const Attractor& attractor, bool found, double value) {
    for (Index slot = 0; slot < graph_.slots.count; ++slot) {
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
      const Attractor doomed = search_.attractor(Rows::all, [&](Index state, Index row) {
        return is_trapped[state] != 0 || is_endless(row);
      });
      Attractor leaving = search_.attractor(
          Rows::some, [&](Index, Index row) { return exits_[row].probability > 0; },
          [&](Index row) { return doomed.is_hit[row] == 0; });
      if (!graph_.group().any(std::ssize(doomed.order) + std::ssize(leaving.order) <
                              graph_.states())) {
        solution_.policy = std::move(leaving.last_row);
        fix(doomed, true, infinity);
        return;
      }
      for (Index state = 0; state < graph_.states(); ++state)
        is_trapped[state] = 1 - leaving.is_found[state];
    }
  }

  const Block& graph_;
  const Array<Exit>& exits_;
  const BackwardSearch& search_;
  const Objective& objective_;
  ComponentSolution solution_;
};

ComponentSolution solve_collapsed(const Component& component, const BackwardSearch& search,
                                  const Objective& objective, SolverContext& context) {
  ComponentSolution solution = GraphAnalysis(component, search, objective).run();
  if (objective.graph_only) {
    std::ranges::replace(solution.values, open_value, Bounds{0, 1});
  } else if (component.graph.group().any(std::ranges::any_of(solution.values, is_open))) {
    iterate(component, objective, context, solution);
  }
  return solution;
}

}  // namespace

ComponentSolution solve_component(const Component& component, const BackwardSearch& search,
                                  const Objective& objective, SolverContext& context) {
  const Block& graph = component.graph;
  // A minimising policy has no wish to stay where that costs something.
  const Attractor leaving = search.attractor(Rows::all, [&](Index, Index row) {
    return component.exits[row].probability > 0 ||
           (!objective.maximize && component.exits[row].reward > 0);
  });
  if (!graph.group().any(std::ssize(leaving.order) < graph.states())) {
    return solve_collapsed(component, search, objective, context);
  }

  // Staying in an end component becomes a row that exits with the value of staying.
  const EndComponents ends =
      find_end_components(graph, [&](Index row) { return leaving.is_hit[row] == 0; });
  const auto gains = [&](Index row) { return component.exits[row].reward > 0; };
  const auto fate_of = [&](Index state, Index row) {
    using enum Quotient::Fate;
    if (!ends.inside[row]) return keep;
    return gains(row) || ends.leader[state] == graph.first_state + state ? stop : drop;
  };
  Quotient quotient(graph, ends, fate_of, Numbering::ghosts_last);
  const Component collapsed{quotient.take(), quotient.carry([&](Index row) {
                              if (!ends.inside[row]) return component.exits[row];
                              return Exit{0, 1, exactly(gains(row) ? infinity : objective.staying)};
                            }),
                            component.origin};
  ComponentSolution solution =
      solve_collapsed(collapsed, BackwardSearch(collapsed.graph), objective, context);
  solution.policy = quotient.lift(solution.policy);
  return solution;
}

}  // namespace dist::markov
