#include "markov/solve/session.hpp"

namespace dist::markov {

Session::Session(Group& group, const Problem& problem, const Options& options, const Hooks& hooks,
                 const Snapshot& start)
    : group_(group),
      problem_(problem),
      options_(options),
      hooks_(hooks),
      start_(&start),
      solution_{.iterations = start.iterations, .error_bound = infinity},
      bytes_sent_(group.comm().bytes_sent()) {
  group.traffic() = {};
  group.reduce_at_root(options.exchange == ExchangeKind::gather_broadcast);
  group.listen(hooks.poll, options.thresholds.poll_period);
}

double Session::signed_value(double value) const {
  return problem_.objective == Sense::maximize ? 0.0 - value : value + 0.0;  // never -0
}

bool Session::load_start(Iterate& iterate) {
  if (start_->table.stages == 0) return false;
  // The answer is then 0, which no other start would reach within a relative tolerance.
  if (iterate.least_costs().magnitude() == 0) return false;
  std::ranges::transform(std::span{start_->table.values}.last(iterate.values().size()),
                         iterate.values().begin(),
                         [&](double value) { return signed_value(value); });
  // The residual of a run's own iterates may rise for a while, so a checkpoint is always kept.
  if (start_->iterations > 0) return true;
  const Residual residual = iterate.back_up();
  const Interval cold = iterate.least_costs();
  if (residual.change.width() + residual.rounding <= cold.width()) return true;
  log("starting from 0: the given values are further from the answer");
  std::ranges::fill(iterate.values(), 0.0);
  return false;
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

void Session::log(std::string_view decision) {
  group_.guarded([&] { hooks_.on_decision(decision); });
}

void Session::report(Method method, double error_bound, double target) {
  const double communication = group_.traffic().seconds - solution_.communication_seconds;
  const double compute = since_report_.seconds() - communication;
  const std::int64_t bytes = group_.comm().bytes_sent() - bytes_sent_;
  solution_.method = method;
  solution_.error_bound = error_bound;
  solution_.target = target;
  solution_.communication_seconds = group_.traffic().seconds;
  ++solution_.iterations;
  group_.guarded([&] {
    hooks_.on_iteration({iterations(), method, error_bound, target, compute, communication, bytes});
  });
  bytes_sent_ = group_.comm().bytes_sent();
  since_report_.restart();
}

void Session::save(Table table) {
  group_.guarded([&] { hooks_.save({iterations(), std::move(table)}); });
}

Solution Session::finish(Stop stop, Table table) {
  group_.listen({});
  group_.poll();  // for a hook that has thrown
  Solution solution = solution_;
  solution.stop = stop;
  solution.table = std::move(table);
  solution.exchanges = group_.traffic().exchanges;
  solution.communication_seconds = group_.traffic().seconds;
  return solution;
}

}  // namespace dist::markov
