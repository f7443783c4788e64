#include "markov/check/dead_ends.hpp"

#include "markov/check/value_at.hpp"
#include "markov/model/subdomain.hpp"
#include "markov/solve/solve_equations.hpp"

namespace dist::markov {

std::optional<DeadEnds> find_dead_ends(Comm& comm, const Subject& subject, const Request& request,
                                       const Hooks& hooks) {
  const Model& model = subject.model;
  const std::span<const double> payoffs = subject.payoffs;
  const Sense objective = request.problem.objective;
  Group group(comm, hooks.poll);
  const Subdomain graph(group, Block(model), Numbering::ghosts_last);
  SolverContext context = context_for(graph, request.options.thresholds, 0);
  // The number of steps whose cost passes the test: the least or the most that a policy expects.
  const auto count_steps = [&](bool maximize, const auto& test) {
    std::vector<double> counts(model.rows());
    for (Index row = 0; row < model.rows(); ++row) {
      counts[row] = test(objective == Sense::minimize ? payoffs[row] : -payoffs[row]) ? 1 : 0;
    }
    Buffer<Bounds> values(graph.slots.count, open_value);
    solve_equations({graph, {.maximize = maximize, .graph_only = true}, values, counts}, context);
    return values;
  };
  const Buffer<Bounds> payments = count_steps(false, [](double cost) { return cost != 0; });
  const auto is_dead = [&](Index slot) { return payments[slot].low == infinity; };
  std::vector<Index> dead_ends;
  for (Index state = 0; state < model.states(); ++state) {
    if (is_dead(state)) dead_ends.push_back(state);
  }
  if (!group.any(!dead_ends.empty()) ||
      bounds_at(graph, payments, *request.initial).low == infinity)
    return std::nullopt;
  // Endless payments add up to infinity for certain only if the gains among them come to an end.
  const Buffer<Bounds> gains = count_steps(true, [](double cost) { return cost < 0; });
  const auto may_gain = [&](Index state) { return gains[state].low == infinity; };
  if (group.any(std::ranges::any_of(dead_ends, may_gain))) return std::nullopt;

  BuildOptions options{.objective = objective};
  for (Index state = 0; state < model.states(); ++state) {
    options.terminal.push_back(is_dead(state) || model.action[model.first_row[state]] == no_action);
  }
  const std::vector<bool> is_terminal = options.terminal;
  ModelBuilder builder(model.total_states, model.first_state,
                       {model.states(), model.rows(), model.transitions()}, std::move(options));
  for (Index state = 0; state < model.states(); ++state) {
    for (const Index row : model.rows_of(state)) {
      if (is_terminal[state] || std::ranges::any_of(graph.successors_of_row(row), is_dead))
        continue;
      for (const Index k : model.transitions_of(row))
        builder.add_transition(model.next_state[k], model.probability[k]);
      builder.end_row(model.action[row], payoffs[row]);
    }
    builder.end_state();
  }
  return DeadEnds{std::move(dead_ends), std::move(builder).finish()};
}

}  // namespace dist::markov
