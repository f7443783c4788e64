#include "markov/check/reach.hpp"

#include "markov/check/checker.hpp"
#include "markov/check/flood.hpp"
#include "markov/model/builder.hpp"
#include "parallel/collective/agree.hpp"
#include "parallel/collective/broadcast.hpp"

namespace dist::check {
namespace {

// Collective. It has the model's rows and transitions, in their order.
Graph graph_of(Comm& comm, const mdp::Model& model, const explore::Blocks& blocks) {
  Graph graph;
  for (Index state = 0; state < model.states(); ++state) {
    for (const Index row : model.rows_of(state)) {
      for (const Index k : model.transitions_of(row))
        graph.add_transition(model.next_state[k],
                             std::max(model.probability[k], explore::least_weight));
      graph.end_row();
    }
    graph.end_state();
  }
  explore::make_ghosts(comm, blocks, graph);
  return graph;
}

Bounds value_at(Comm& comm, const explore::Blocks& blocks, std::span<const Bounds> values,
                Index state) {
  const int owner = blocks.owner(state);
  return broadcast(comm, owner == comm.rank() ? values[state - blocks.first(owner)] : Bounds{},
                   owner);
}

vi::Table table_of(const mdp::Model& model, std::span<const Bounds> values,
                   std::span<const Index> policy, double sign) {
  vi::Table table{.stages = 1};
  for (Index state = 0; state < model.states(); ++state) {
    table.values.push_back(sign * values[state].middle() + 0.0);
    table.actions.push_back(model.action[policy[state]]);
  }
  return table;
}

std::function<void()> pause_for(const vi::Hooks& hooks) {
  return [&hooks] {
    if (hooks.poll() == Demand::checkpoint_and_stop) throw Error(ExitStatus::interrupted, "");
  };
}

}  // namespace

vi::Solution solve_reach(Comm& comm, const mdp::Model& model, const std::vector<bool>& is_goal,
                         mdp::Objective objective, std::optional<Index> initial,
                         const vi::Options& options, const vi::Hooks& hooks) {
  const explore::Blocks blocks(comm, model.states());
  const Graph graph = graph_of(comm, model, blocks);
  Effort effort = effort_for(comm, graph);
  effort.max_sweeps = options.max_iterations;
  effort.pause = pause_for(hooks);
  const Tolerance tolerance{options.tolerance, options.absolute_tolerance};
  Buffer<Bounds> values(graph.slots());
  std::vector<Index> policy(graph.first_row.begin(), graph.first_row.end() - 1);

  vi::Solution solution;
  const bool is_proven = narrow_down(comm, tolerance, effort, [&] {
    for (Index state = 0; state < graph.states(); ++state)
      values[state] = is_goal[state] ? exactly(1) : open_value;
    const Goal goal{.maximize = objective == mdp::Objective::maximize, .is_probability = true};
    solve(comm, {.graph = graph, .goal = goal, .values = values, .policy = policy}, effort);
    double widest = 0;
    for (Index state = 0; state < graph.states(); ++state)
      widest = std::max(widest, values[state].width());
    widest = allreduce(comm, widest, Max{});
    // A written value is off the middle by at most its own rounding.
    solution.error_bound = widest == 0 ? 0 : widest / 2 + 0x1p-53;
    solution.target = tolerance.widest(1) / 2;
    const double excess = solution.error_bound / solution.target;
    if (!initial) return excess;
    const Bounds start = value_at(comm, blocks, values, *initial);
    solution.initial_bounds = {start.low, start.high};
    if (start.width() == 0) return excess;
    return std::max(excess, start.width() / tolerance.widest(start.low));
  });

  solution.stop = is_proven ? vi::Stop::converged : vi::Stop::precision_limit;
  solution.iterations = allreduce(comm, effort.sweeps, Max{});
  solution.table = table_of(model, values, policy, 1);
  return solution;
}

bool may_linger(Comm& comm, const mdp::Model& model, std::span<const double> payoffs) {
  std::array<int, 3> has{};  // a row whose payoff is below 0, 0, and above 0
  for (Index row = 0; row < model.rows(); ++row) {
    if (model.action[row] != mdp::no_action)
      has[payoffs[row] < 0 ? 0 : payoffs[row] > 0 ? 2 : 1] = 1;
  }
  allreduce(comm, std::span{has}, Max{});
  return has[1] != 0 && has[0] != has[2];
}

std::optional<vi::Solution> try_total(Comm& comm, const mdp::Model& model,
                                      std::span<const double> payoffs, mdp::Objective objective,
                                      const vi::Options& options, const vi::Hooks& hooks) {
  constexpr std::int64_t few_sweeps = 256;
  const double sign =
      on_any_rank(comm, std::ranges::any_of(payoffs, [](double x) { return x < 0; })) ? -1 : 1;
  const explore::Blocks blocks(comm, model.states());
  const Graph graph = graph_of(comm, model, blocks);
  Effort effort = effort_for(comm, graph);
  effort.max_sweeps = few_sweeps;
  effort.pause = pause_for(hooks);
  std::vector<double> sizes(payoffs.size());
  std::ranges::transform(payoffs, sizes.begin(), [](double payoff) { return std::abs(payoff); });
  const Goal goal{.maximize = (objective == mdp::Objective::maximize) == (sign > 0)};
  const Tolerance tolerance{options.tolerance, options.absolute_tolerance};
  Buffer<Bounds> values;
  std::vector<Index> policy(graph.first_row.begin(), graph.first_row.end() - 1);

  vi::Solution solution{.stop = vi::Stop::converged, .method = vi::Method::policy_iteration};
  const auto attempt = [&] {
    values.assign(graph.slots(), open_value);
    solve(comm, {graph, goal, values, sizes, 0, policy}, effort);
    std::array<double, 2> most{};  // width, and value
    for (const Bounds value : values) {
      most = {std::max(most[0], value.width()), std::max(most[1], value.low)};
    }
    allreduce(comm, std::span{most}, Max{});
    solution.error_bound = most[0] / 2 + 0x1p-52 * most[1];
    solution.target = tolerance.widest(most[1]) / 2;
    return std::isfinite(most[1]) ? solution.error_bound / solution.target : infinity;
  };
  try {
    if (!narrow_down(comm, tolerance, effort, attempt)) return std::nullopt;
  } catch (const AgreedError& error) {
    if (error.status() == ExitStatus::interrupted) throw;
    return std::nullopt;
  }
  solution.table = table_of(model, values, policy, sign);
  return solution;
}

std::optional<DeadEnds> find_dead_ends(Comm& comm, const mdp::Model& model,
                                       std::span<const double> payoffs, mdp::Objective objective,
                                       Index initial, const vi::Hooks& hooks) {
  const explore::Blocks blocks(comm, model.states());
  const Graph graph = graph_of(comm, model, blocks);
  Effort effort = effort_for(comm, graph);
  effort.pause = pause_for(hooks);
  // The number of steps whose cost passes the test: the least or the most that a policy expects.
  const auto count_steps = [&](bool maximize, const auto& test) {
    std::vector<double> counts(model.rows());
    for (Index row = 0; row < model.rows(); ++row) {
      counts[row] =
          test(objective == mdp::Objective::minimize ? payoffs[row] : -payoffs[row]) ? 1 : 0;
    }
    Buffer<Bounds> values(graph.slots(), open_value);
    solve(comm, {graph, {.maximize = maximize, .graph_only = true}, values, counts}, effort);
    return values;
  };
  const Buffer<Bounds> payments = count_steps(false, [](double cost) { return cost != 0; });
  const auto is_dead = [&](Index slot) { return payments[slot].low == infinity; };
  std::vector<Index> dead_ends;
  for (Index state = 0; state < model.states(); ++state) {
    if (is_dead(state)) dead_ends.push_back(state);
  }
  if (!on_any_rank(comm, !dead_ends.empty()) ||
      value_at(comm, blocks, payments, initial).low == infinity)
    return std::nullopt;
  // Endless payments add up to infinity for certain only if the gains among them come to an end.
  const Buffer<Bounds> gains = count_steps(true, [](double cost) { return cost < 0; });
  const auto may_gain = [&](Index state) { return gains[state].low == infinity; };
  if (on_any_rank(comm, std::ranges::any_of(dead_ends, may_gain))) return std::nullopt;

  mdp::BuildOptions options{.objective = objective};
  for (Index state = 0; state < model.states(); ++state) {
    options.terminal.push_back(is_dead(state) ||
                               model.action[model.first_row[state]] == mdp::no_action);
  }
  const std::vector<bool> is_terminal = options.terminal;
  mdp::ModelBuilder builder(model.total_states, model.first_state,
                            {model.states(), model.rows(), model.transitions()},
                            std::move(options));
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

}  // namespace dist::check
