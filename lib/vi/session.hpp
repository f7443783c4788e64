#pragma once

#include <optional>

#include "vi/iterate.hpp"

namespace dist::vi {

// What the criteria have in common: the count of iterations, the events, the tolerance, demands
// from outside, and the sign of the user's values. Inside the solver, all payoffs are costs.
class Session {
 public:
  Session(Comm& comm, const Problem& problem, const Options& options, const Hooks& hooks,
          const Snapshot& start);

  const Problem& problem() const { return problem_; }
  const Options& options() const { return options_; }
  const Hooks& hooks() const { return hooks_; }
  const Snapshot& start() const { return start_; }
  std::int64_t iterations() const { return solution_.iterations; }

  // From a cost to the user's sign, and back.
  double signed_value(double value) const;
  // Returns whether there was a start to copy.
  bool load_start(Iterate& iterate) const;
  Table table_of(std::span<const double> values, std::vector<Index> actions) const;

  // The bound that ends the run, when the answer is at least this large.
  double target_for(double magnitude) const;

  // Counts and reports an iteration.
  void report(const Exchange& exchange, Method method, double error_bound, double target);
  // Collective. Saves a checkpoint if one is asked for, and returns whether to stop.
  bool is_interrupted(Exchange& exchange, const std::function<Table()>& state);
  // Collective. Why a run that has not converged must end here, if it must.
  std::optional<Stop> reason_to_stop(Iterate& iterate);

  // Has the figures of the last report.
  Solution finish(const Exchange& exchange, Stop stop, Table table = {}) const;

 private:
  Comm& comm_;
  const Problem& problem_;
  const Options& options_;
  const Hooks& hooks_;
  const Snapshot& start_;
  Solution solution_;
  Stopwatch since_report_;
  std::int64_t bytes_sent_;
};

// One for each criterion. The model's payoffs are costs.
Solution solve_discounted(Session& session, Exchange& exchange);
Solution solve_total(Session& session, Comm& comm, mdp::Model model);
Solution solve_average(Session& session, Exchange& exchange);
Solution solve_finite(Session& session, Exchange& exchange);

// Collective. The largest, in size, of the states' least costs.
double typical_cost(Exchange& exchange);

}  // namespace dist::vi
