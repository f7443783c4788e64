#include "markov/service/policies.hpp"

#include <fmt/core.h>

#include "markov/input/policy.hpp"

namespace dist::problem {
namespace {

using markov::PolicyTable;

// From the lines of a block to those of the built states, which count from 0 on their ranks.
PolicyTable to_built_states(Comm& comm, PolicyTable table, const SolutionOrder& order) {
  struct Home {
    Index number, rank, state;
  };
  const Blocks blocks(comm, order.states.range.size());
  std::vector<std::vector<Home>> told(comm.size());
  for (Index state = 0; state < std::ssize(order.numbers); ++state) {
    const Index number = order.numbers[state];
    if (number >= 0) told[blocks.owner(number)].push_back({number, comm.rank(), state});
  }
  std::vector<Home> homes(order.states.range.size());
  for (const Home& home : deliver(comm, std::move(told)))
    homes[home.number - order.states.range.begin] = home;
  std::vector<std::vector<PolicyTable::Line>> outgoing(comm.size());
  for (PolicyTable::Line line : std::exchange(table.lines, {})) {
    const Home& home = homes[line.state - order.states.range.begin];
    line.state = home.state;
    outgoing[home.rank].push_back(line);
  }
  return {table.memory, deliver(comm, std::move(outgoing))};
}

}  // namespace

PolicyTable to_blocks(Comm& comm, PolicyTable table, const SolutionOrder& order) {
  if (comm.size() > 1) {
    const Blocks blocks(comm, order.states.range.size());
    std::vector<std::vector<PolicyTable::Line>> outgoing(comm.size());
    for (const PolicyTable::Line& line : std::exchange(table.lines, {}))
      outgoing[blocks.owner(line.state)].push_back(line);
    table.lines = deliver(comm, std::move(outgoing));
  }
  table.sort();
  return table;
}

markov::Controller given_controller(const Settings& settings, const logic::LabelledModel& model,
                                    const SolutionOrder& order) {
  Comm& comm = model.graph.comm();
  const std::string source = settings.policy.empty() ? "policy" : settings.policy;
  PolicyTable table = settings.policy_lines
                          ? settings.policy_lines(comm, order.states, order.action_names)
                          : read_policy(comm, source, order.states, order.action_names);
  if (model.rates && table.is_randomised(comm)) {
    throw AgreedError(InputError(source, "a property takes no randomised policy in continuous time",
                                 "give each state one action"));
  }
  const auto refuse = [&](const PolicyTable::Line& line) {
    if (line.action == markov::no_action) {
      throw InputError(
          source,
          "the policy has a chance of no action in state " + model.origin.describe(line.state),
          "name the action in each of its rows");
    }
    const bool has_label = 0 <= line.action && line.action < order.action_names.list.size();
    throw InputError(
        source,
        fmt::format("the policy takes action {} in state {}, where it is unavailable",
                    has_label ? order.action_names.shown(line.action) : std::to_string(line.action),
                    model.origin.describe(line.state)),
        "give each state that has a choice one of its own actions");
  };
  return controller_of(model.graph, to_built_states(comm, std::move(table), order), refuse);
}

PolicyTable lines_of_answer(const markov::Answer& answer, const logic::LabelledModel& model,
                            const markov::ControlledModel* controlled, const SolutionOrder& order,
                            bool only_reached) {
  const markov::Block& graph = model.graph;
  std::optional<markov::Controller> made;
  if (controlled != nullptr) {
    made = controlled->with_values(answer.values);
  } else if (!answer.controller) {
    const bool has_rows = graph.group().any(!answer.policy.empty());
    if (only_reached && !has_rows) {
      throw AgreedError(InputError("output.reached", "this property has no policy",
                                   "ask for one P, R, T or S operator"));
    }
    const std::vector<Index> no_rows(has_rows ? 0 : graph.states(), markov::Product::no_row);
    made.emplace().add_stage(has_rows ? answer.policy : no_rows,
                             [&](Index state) { return exactly(answer.values[state]); });
  } else if (only_reached) {
    made = answer.controller;
  }
  if (only_reached) keep_reached(graph, model.initial, *made);
  return to_blocks(graph.comm(), table_of(graph, made ? *made : *answer.controller, order.numbers),
                   order);
}

}  // namespace dist::problem
