#pragma once

#include <exception>

#include "markov/solve/iterate.hpp"

namespace dist::markov {

// One solve as its caller sees it: the options, the start, the events, the demands from outside,
// and the sign of the values. Inside the solver, all payoffs are costs.
class Session {
 public:
  Session(Group& group, const Problem& problem, const Options& options, const Hooks& hooks,
          const Snapshot& start);
  Session(const Session&) = delete;
  Session& operator=(const Session&) = delete;
  ~Session() { group_.listen({}); }

  const Problem& problem() const { return problem_; }
  const Options& options() const { return options_; }
  const Snapshot& start() const { return *start_; }
  // The same start, for states that have been renumbered.
  void start_from(const Snapshot& start) { start_ = &start; }
  std::int64_t iterations() const { return solution_.iterations; }

  // From a cost to the user's sign, and back.
  double signed_value(double value) const;
  // Collective. Copies the start into the values, and returns whether there was one worth keeping.
  bool load_start(Iterate& iterate);
  Table table_of(std::span<const double> values, std::vector<Index> actions) const;

  // The bound that ends the run, when the answer is at least this large.
  double target_for(double magnitude) const;

  void log(std::string_view decision);
  // Counts and reports an iteration.
  void report(Method method, double error_bound, double target);
  // Collective.
  void save(Table table);
  // Collective. Has the figures of the last report.
  Solution finish(Stop stop, Table table = {});

 private:
  Group& group_;
  const Problem& problem_;
  const Options& options_;
  const Hooks& hooks_;
  const Snapshot* start_;
  Solution solution_;
  Stopwatch since_report_;
  std::int64_t bytes_sent_;
};

}  // namespace dist::markov
