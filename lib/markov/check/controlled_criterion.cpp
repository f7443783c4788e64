#include "markov/check/controlled_criterion.hpp"

#include <numeric>

#include "markov/check/controlled.hpp"
#include "markov/check/policy.hpp"

namespace dist::markov {
namespace {

std::vector<bool> only_initial(const Model& model, const Request& request) {
  std::vector<bool> initial(model.states());
  if (request.initial && model.block().contains(*request.initial))
    initial[*request.initial - model.first_state] = true;
  return initial;
}

// Collective. With the states counted from the block's first.
Controller own_controller(const Block& graph, PolicyTable table, const GivenPolicy& policy) {
  std::erase_if(table.lines, [&](const auto& line) { return !graph.range().contains(line.state); });
  for (PolicyTable::Line& line : table.lines) line.state -= graph.first_state;
  return controller_of(graph, table, [&](const PolicyTable::Line& line) {
    refuse_action(policy, graph.first_state + line.state, line.action);
  });
}

// A finite horizon ends after its last stage.
void end_at_horizon(PolicyTable& table, const Problem& problem) {
  if (problem.criterion != Criterion::finite || table.memory != Controller::Memory::stage) return;
  for (PolicyTable::Line& line : table.lines) line.next_memory = line.memory + 1;
}

// Collective.
Model chain_of_pairs(const Product& product, const Subject& subject) {
  const Block& pairs = product.graph();
  std::vector<Index> numbers(pairs.slots.count);
  std::iota(numbers.begin(), numbers.begin() + pairs.states(), pairs.first_state);
  pairs.layout->share(numbers);
  return agree(pairs.comm(), [&] {
    ModelBuilder builder(pairs.total_states, pairs.first_state,
                         {pairs.states(), pairs.states(), pairs.transitions()}, {});
    for (const Index pair : pairs.all_states()) {
      pairs.for_each_transition(
          pair, [&](Index slot, double chance) { builder.add_transition(numbers[slot], chance); });
      long double payoff = 0;
      for (const Product::Step& step : product.steps_of(pair))
        payoff +=
            step.row < 0 ? 0 : static_cast<long double>(step.share) * subject.payoffs[step.row];
      builder.end_row(0, static_cast<double>(payoff));
      builder.end_state();
    }
    return std::move(builder).finish();
  });
}

Table by_state(const Table& of_pairs, const Product& product, const Model& model, bool has_stages,
               bool has_gains) {
  const std::int64_t stages = of_pairs.stages, pairs = product.graph().states();
  Table table{stages, std::vector<double>(stages * model.states(), NAN),
              std::vector(stages * model.states(), no_action)};
  if (has_gains) table.gains.assign(model.states(), NAN);
  for (Index pair = 0; pair < pairs; ++pair) {
    const auto [state, memory] = product.member(pair);
    if (has_gains && memory == 0) table.gains[state] = of_pairs.gains[pair];
    const Index row = std::ranges::max(product.steps_of(pair), {}, &Product::Step::share).row;
    for (std::int64_t place = 0; place < stages; ++place) {  // which has the last stage first
      if (memory != (has_stages ? stages - 1 - place : 0)) continue;
      table.values[place * model.states() + state] = of_pairs.values[place * pairs + pair];
      table.actions[place * model.states() + state] = model.action[row];
    }
  }
  return table;
}

}  // namespace

bool needs_product(Comm& comm, const Model& model, const Request& request) {
  if (!request.policy) return false;
  const std::vector<Index>& actions = request.policy->actions;
  if (request.policy->table) return true;
  if (!request.initial || model.implicit || request.stage_payoffs) return false;
  bool has_gap = false;
  for (std::size_t place = 0; place < actions.size(); ++place) {
    const auto state = static_cast<Index>(place % model.states());
    has_gap = has_gap || (actions[place] == no_action && model.rows_of(state).size() > 1);
  }
  return allreduce(comm, int{has_gap}, Max{}) != 0;
}

Solution solve_controlled(Comm& comm, const Subject& subject, const Request& request,
                          const Hooks& hooks, const ChainSolver& solve_chain) {
  const Model& model = subject.model;
  const GivenPolicy& policy = *request.policy;
  Group group(comm, hooks.poll);
  const Subdomain graph(group, subject.block(), Numbering::ghosts_last);
  PolicyTable table =
      policy.table ? *policy.table : lines_of(policy.actions, policy.stages, model.block());
  end_at_horizon(table, request.problem);
  const bool has_stages = request.problem.horizon > 0 && table.memory == Controller::Memory::stage;
  const Controller controller = own_controller(graph, std::move(table), policy);
  const Follower follower(graph, controller);
  const std::vector<bool> initial = only_initial(model, request);
  const std::vector<Index> seeds = follower.seeds(initial);
  const Product product(graph, seeds, Product::Rows::mixed, [&](auto member, auto& steps) {
    follower(member, steps);
    const bool has_ended = (has_stages && member.memory == request.problem.horizon) ||
                           (request.goal && (*request.goal)[member.state]);
    if (steps.empty() && !has_ended)
      refuse_action(policy, model.first_state + member.state, no_action);
  });

  const Model chain = chain_of_pairs(product, subject);
  Request of_pairs{request.problem, request.options, request.discount_rate};
  if (request.goal) of_pairs.goal = product.by_pair(*request.goal);
  if (request.terminal_values) of_pairs.terminal_values = product.by_pair(*request.terminal_values);
  const auto start = std::ranges::find_if(seeds, [&](Index state) { return initial[state]; });
  const auto own_start = static_cast<Index>(chain.first_state + (start - seeds.begin()));
  if (request.initial)
    of_pairs.initial = allreduce(comm, start == seeds.end() ? 0 : own_start, Max{});
  Hooks unsaved = hooks;  // a checkpoint has no place for pairs
  unsaved.save = [](const Snapshot&) {};
  Solution solution = solve_chain({chain, chain.payoff, subject.uniform_rate}, of_pairs, unsaved);
  solution.table =
      by_state(solution.table, product, model, has_stages,
               request.problem.criterion == Criterion::average && solution.table.stages > 0);
  if (policy.table)
    std::ranges::fill(solution.table.actions, no_action);  // one would be another policy
  solution.is_of_pairs = true;
  const Index witness = solution.witness - chain.first_state;
  solution.witness = allreduce(comm,
                               chain.block().contains(solution.witness)
                                   ? model.first_state + product.member(witness).state
                                   : 0,
                               Max{});
  return solution;
}

PolicyTable reached_lines(Comm& comm, const Model& model, const Request& request,
                          const Table& table) {
  Group group(comm);
  const Subdomain graph(group, Block(model), Numbering::ghosts_last);
  Controller controller{request.problem.horizon > 0 ? Controller::Memory::stage
                                                    : Controller::Memory::none};
  for (std::size_t place = 0; place < table.actions.size(); ++place) {
    const auto state = static_cast<Index>(place % model.states());
    const auto stage = static_cast<Index>(table.stages - 1 - place / model.states());
    const Index row = model.row_of(state, table.actions[place]).value_or(model.first_row[state]);
    controller.moves.push_back({state, stage, row, request.problem.horizon > 0 ? stage + 1 : 0, 1,
                                exactly(table.values[place])});
  }
  keep_reached(graph, only_initial(model, request), controller);
  std::vector<Index> numbers(model.states());
  std::iota(numbers.begin(), numbers.end(), model.first_state);
  return table_of(graph, controller, numbers);
}

}  // namespace dist::markov
