#include "vi/solve.hpp"

#include "mdp/in_place.hpp"
#include "vi/session.hpp"

namespace dist::vi {

Session::Session(Comm& comm, const Problem& problem, const Options& options, const Hooks& hooks,
                 const Snapshot& start)
    : comm_(comm),
      problem_(problem),
      options_(options),
      hooks_(hooks),
      start_(start),
      solution_{.iterations = start.iterations, .error_bound = mdp::infinity},
      bytes_sent_(comm.bytes_sent()) {}

double Session::signed_value(double value) const {
  return problem_.objective == mdp::Objective::maximize ? 0.0 - value : value + 0.0;  // never -0
}

bool Session::load_start(Iterate& iterate) const {
  if (start_.table.stages == 0) return false;
  // The answer is then 0, which no other start would reach within a relative tolerance.
  if (typical_cost(iterate.exchange()) == 0) return false;
  std::ranges::transform(std::span{start_.table.values}.last(iterate.values().size()),
                         iterate.values().begin(),
                         [&](double value) { return signed_value(value); });
  return true;
}

Table Session::table_of(std::span<const double> values, std::vector<Index> actions) const {
  Table table{1, {values.begin(), values.end()}, std::move(actions)};
  for (double& value : table.values) value = signed_value(value);
  return table;
}

double Session::target_for(double magnitude) const {
  // The written values may be smaller than `magnitude` by the bound itself.
  return options_.absolute_tolerance.value_or(magnitude * options_.tolerance /
                                              (1 + options_.tolerance));
}

void Session::report(const Exchange& exchange, Method method, double error_bound, double target) {
  const double communication = exchange.seconds() - solution_.communication_seconds;
  const double compute = since_report_.seconds() - communication;
  solution_.method = method;
  solution_.error_bound = error_bound;
  solution_.target = target;
  solution_.communication_seconds = exchange.seconds();
  hooks_.on_iteration({++solution_.iterations, method, error_bound, target, compute, communication,
                       comm_.bytes_sent() - bytes_sent_});
  bytes_sent_ = comm_.bytes_sent();
  since_report_.restart();
}

bool Session::is_interrupted(Exchange& exchange, const std::function<Table()>& state) {
  const auto demand = static_cast<Demand>(exchange.max(static_cast<int>(hooks_.poll())));
  if (demand != Demand::carry_on) hooks_.save({solution_.iterations, state()});
  return demand == Demand::checkpoint_and_stop;
}

std::optional<Stop> Session::reason_to_stop(Iterate& iterate) {
  const auto state = [&] { return table_of(iterate.values(), iterate.actions()); };
  if (is_interrupted(iterate.exchange(), state)) return Stop::interrupted;
  if (solution_.iterations >= options_.max_iterations) return Stop::iteration_cap;
  return std::nullopt;
}

Solution Session::finish(const Exchange& exchange, Stop stop, Table table) const {
  Solution solution = solution_;
  solution.stop = stop;
  solution.table = std::move(table);
  solution.exchanges = exchange.exchanges();
  solution.communication_seconds = exchange.seconds();
  return solution;
}

double typical_cost(Exchange& exchange) {
  mdp::Interval least;
  for (Index state = 0; state < exchange.model().states(); ++state) {
    least.include(mdp::least_cost(exchange.model(), state));
  }
  return exchange.hull(least).magnitude();
}

Solution solve(Comm& comm, mdp::Model model, const Problem& problem, const Options& options,
               const Hooks& hooks, const Snapshot& start) {
  Session session(comm, problem, options, hooks, start);
  if (problem.objective == mdp::Objective::maximize) {
    for (double& payoff : model.payoff) payoff = -payoff;
  }
  if (problem.criterion == Criterion::total) return solve_total(session, comm, std::move(model));

  Exchange exchange(comm, std::move(model), options.exchange);
  if (problem.criterion == Criterion::average) return solve_average(session, exchange);
  if (problem.criterion == Criterion::finite) return solve_finite(session, exchange);
  return solve_discounted(session, exchange);
}

std::int64_t memory_needed(const mdp::ModelSize& block, std::int64_t total_states,
                           const Problem& problem) {
  const auto states = static_cast<double>(block.states);
  const auto rows = static_cast<double>(block.rows);
  const auto transitions = static_cast<double>(block.transitions);
  const double model = 4 * states + 16 * rows + 12 * transitions;
  const double values =
      52 * states + 16 * std::min(static_cast<double>(total_states), 4 * states + transitions);

  // A policy's matrix is held twice while it grows; the graph is gone before the factors come.
  const double policy = 16 * transitions / std::max(rows, 1.0) * states + 100 * states;
  double work = std::max(policy, 20 * rows + 32 * states);
  if (problem.criterion == Criterion::total) work += model + 24 * transitions;
  if (problem.criterion == Criterion::average) work += 24 * transitions;
  if (problem.criterion == Criterion::finite) {
    work = 2 * 12 * states * static_cast<double>(problem.horizon);  // the stages, and a checkpoint
  }
  return static_cast<std::int64_t>(std::min(model + values + work, 0x1p56));
}

}  // namespace dist::vi
