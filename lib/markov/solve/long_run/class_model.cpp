#include "markov/solve/long_run/class_model.hpp"

#include "markov/model/builder.hpp"
#include "markov/model/subdomain.hpp"
#include "markov/solve/solver.hpp"

namespace dist::markov {

void ClassModel::clear() {
  rows.total_states = 0;
  rows.first_row.assign(std::array<Index, 1>{});
  rows.first_transition.assign(std::array<Index, 1>{});
  rows.action.resize(0);
  rows.next_state.resize(0);
  rows.probability.resize(0);
  rewards.clear();
  speeds.clear();
}

void ClassModel::end_row(Index origin, Bounds reward, double speed) {
  rows.action.push_back(origin);
  rows.end_row();
  rewards.push_back(reward);
  speeds.push_back(speed);
}

void ClassModel::add(const LongRun& question, const Classes& classes, std::span<const Index> states,
                     std::span<const Index> number) {
  const Block& graph = question.equations.graph;
  for (const Index state : states) {
    graph.group().spend(4);
    for (const Index row : graph.rows_of(state)) {
      if (!classes.has_row(state, row)) continue;
      for (const Index k : graph.transitions_of(row))
        rows.add_transition(number[graph.next_slot[k]], graph.probability[k]);
      end_row(row, question.equations.reward_bounds(row), question.speed(row));
    }
    rows.end_state();
  }
  rows.total_states = rows.states();
}

Model ClassModel::with_payoffs(Group& group, double uniform_rate) const {
  ModelBuilder builder(rows.total_states, rows.first_state,
                       {rows.states(), rows.rows(), rows.transitions()},
                       {.normalize = true, .uniform_rate = uniform_rate});
  for (Index state = 0; state < rows.states(); ++state) {
    group.spend(4);
    for (const Index row : rows.rows_of(state)) {
      const double speed = uniform_rate > 0 ? speeds[row] : 1;
      for (const Index k : rows.transitions_of(row))
        builder.add_transition(rows.next_state[k], speed * rows.probability[k]);
      builder.end_row(rows.action[row], rewards[row].middle());
    }
    builder.end_state();
  }
  return std::move(builder).finish();
}

ClassModel shared_class_model(const LongRun& question, const Classes& classes,
                              std::span<const Index> states, std::span<Index> number) {
  const Block& graph = question.equations.graph;
  Comm& comm = graph.comm();
  const Blocks blocks(comm, std::ssize(states));
  const Index first = blocks.first(comm.rank());
  for (Index next = first; const Index state : states) number[state] = next++;
  graph.layout->publish(states, number);
  ClassModel model;
  agree(comm, [&] { model.add(question, classes, states, number); });
  model.rows.first_state = first;
  model.rows.total_states = blocks.first(comm.size());
  return model;
}

void narrow_by_bias(Group& group, const Block& graph, const ClassModel& model,
                    std::span<const double> bias, bool maximize, double rounding, Gain& gain) {
  // In the sign of a maximum, the worse end is the lower one.
  const auto oriented = [&](Bounds x) { return maximize ? x : Bounds{-x.high, -x.low}; };
  std::vector<Index> actions(graph.states());
  Interval range;
  for (const Index state : graph.all_states()) {
    Bounds best = exactly(-infinity);
    for (const Index row : graph.rows_of(state)) {
      const Bounds reward = model.rewards[row];
      double drift = 0, error = rounding * std::max(reward.high, -reward.low) + underflow;
      for (const Index k : graph.transitions_of(row)) {
        const double rise = model.speeds[row] * (bias[graph.next_slot[k]] - bias[state]);
        drift += graph.probability[k] * rise;
        error += (rounding * graph.probability[k] + 2 * least_weight) * std::abs(rise);
      }
      const Bounds here = std::isfinite(drift + error)
                              ? oriented({reward.low + drift - error, reward.high + drift + error})
                              : Bounds{-infinity, infinity};
      if (here.low > best.low) actions[state] = graph.action[row];
      best = {std::max(best.low, here.low), std::max(best.high, here.high)};
    }
    range = hull(range, {best.low, best.high});
  }
  range = group.hull(range);
  if (range.low > oriented(gain.bounds).low) {
    gain.actions = std::move(actions);
    gain.bias.assign(bias.begin(), bias.begin() + graph.states());
  }
  gain.bounds = intersection(gain.bounds, oriented({range.low, range.high}));
}

bool narrow_as_average(Group& group, ClassModel&& model, const LongRun& question,
                       std::int64_t most_iterations, SolverContext& context, Gain& gain) {
  Comm& comm = group.comm();
  const bool maximize = question.equations.objective.maximize;
  const bool is_chain = !group.any(model.rows.rows() != model.rows.states());
  const double fastest = group.max(model.speeds.empty() ? 0 : std::ranges::max(model.speeds));
  const double uniform_rate = question.rates ? uniform_rate_above(fastest) : 0;
  Solution solution =
      solve(comm, agree(comm, [&] { return model.with_payoffs(group, uniform_rate); }),
            {.objective = maximize && !is_chain ? Sense::maximize : Sense::minimize,
             .criterion = Criterion::average,
             .has_one_gain = true},
            {.method = is_chain ? Method::policy_iteration : Method::automatic,
             .tolerance = context.accuracy() / 2.5,
             .max_iterations = most_iterations,
             .thresholds = context.thresholds},
            {.poll = [&] { return group.poll_here(); }});
  if (solution.stop == Stop::interrupted) throw AgreedStop();
  context.sweeps += comm.rank() == 0 ? solution.iterations : 0;

  // The solver's own bound speaks of its copy of the class, and this one of the true numbers.
  const Subdomain graph(group, std::move(model.rows), Numbering::ghosts_last);
  std::vector<double>& bias = solution.table.values;
  for (double& value : bias) value /= question.rates ? uniform_rate : 1;
  bias.resize(graph.slots.count);
  graph.layout->share(bias);
  narrow_by_bias(group, graph, model, bias, maximize, context.rounding, gain);
  return solution.stop == Stop::iteration_cap;
}

}  // namespace dist::markov
