#include <cmath>

#include "vi/digraph.hpp"
#include "vi/improver.hpp"
#include "vi/session.hpp"

namespace dist::vi {
namespace {

// With d = TV - V, a state's gain is at least the least d that any policy can reach from it, and
// at most the greatest d that the greedy policy can. Two states whose ranges do not meet prove
// that there is no single gain.
std::optional<std::pair<Index, Index>> states_of_different_gain(Iterate& iterate, double rounding) {
  constexpr auto backwards = Digraph::Direction::to_predecessors;
  Exchange& exchange = iterate.exchange();
  std::vector<double> change(iterate.values().size());
  std::ranges::transform(iterate.backed_up(), iterate.values(), change.begin(), std::minus{});
  const std::vector<double> at_least =
      Digraph(exchange, all_transitions(exchange), backwards).least_labels(change);
  std::ranges::transform(change, change.begin(), std::negate{});
  const std::vector<double> at_most_negated =
      Digraph(exchange, transitions_of_policy(exchange, iterate.policy()), backwards)
          .least_labels(change);

  const auto greatest = [&](const std::vector<double>& labels) {
    const double top = exchange.max(labels.empty() ? -mdp::infinity : std::ranges::max(labels));
    return std::pair{top, *first_state_where(exchange, [&](Index s) { return labels[s] == top; })};
  };
  const auto [dearest, dear_state] = greatest(at_least);
  const auto [cheapest_negated, cheap_state] = greatest(at_most_negated);
  if (dearest + cheapest_negated <= 2 * rounding) return std::nullopt;
  return std::pair{cheap_state, dear_state};
}

void set_last_value_to_zero(Iterate& iterate) {
  const mdp::Model& model = iterate.exchange().model();
  const bool is_ours = model.block().contains(model.total_states - 1);
  const double last = iterate.exchange().sum(is_ours ? iterate.values().back() : 0.0);
  for (double& value : iterate.values()) value -= last;
}

}  // namespace

// For any V, every state's gain lies between the least and the greatest of TV - V (Odoni's bounds).
Solution solve_average(Session& session, Exchange& exchange) {
  Iterate iterate(exchange, Criterion::average, 1.0);
  Improver improver(iterate, session.options(), session.hooks(), session.load_start(iterate));
  const double zero_gain_scale = 1e-3 * typical_cost(exchange);

  std::optional<Stop> stop;
  double gain = 0;
  std::optional<std::pair<Index, Index>> witnesses;
  const auto look = [&](const Residual& residual) {
    witnesses = states_of_different_gain(iterate, residual.rounding);
  };
  double width_at_last_look = mdp::infinity;
  for (std::int64_t step = 1, next_look = 4; !stop; ++step) {
    const Residual residual = iterate.back_up();
    const double width = residual.change.width();
    const double bound = width / 2 + residual.rounding;
    gain = residual.change.middle();
    const double target =
        session.target_for(std::abs(gain) > bound ? std::abs(gain) : zero_gain_scale);
    session.report(exchange, improver.method(), bound, target);
    stop = bound <= target ? Stop::converged : session.reason_to_stop(iterate);
    if (stop) break;

    // A look at the graph costs many backups, so looks grow ever rarer, and only follow a stall.
    if (step == next_look) {
      next_look *= 2;
      if (width > std::exchange(width_at_last_look, width) / 2) look(residual);
    }
    const double wanted = 2 * std::max(target - residual.rounding, residual.rounding / 2);
    if (!witnesses && !improver.improve(residual, wanted)) {
      stop = Stop::precision_limit;
      look(residual);
    }
    if (witnesses) {
      Solution solution = session.finish(exchange, Stop::no_single_gain);
      std::tie(solution.witness, solution.other_witness) = *witnesses;
      return solution;
    }
  }
  if (stop == Stop::interrupted) return session.finish(exchange, *stop);

  set_last_value_to_zero(iterate);
  Solution solution =
      session.finish(exchange, *stop, session.table_of(iterate.values(), iterate.actions()));
  solution.gain = session.signed_value(gain);
  return solution;
}

}  // namespace dist::vi
