#pragma once

#include "markov/solve/methods/chooser.hpp"
#include "markov/solve/session.hpp"

namespace dist::markov {

// A criterion's part in the loop: it turns each backup into a bound, and says how to go on. All
// its methods are collective.
class Rule {
 public:
  struct Verdict {
    double error_bound = infinity;
    double target = 0;
    std::optional<Stop> stop;
  };

  virtual ~Rule() = default;

  virtual Verdict judge(const Residual& residual) = 0;
  // Moves the values on from the backup that was just judged, or says why the run must end.
  virtual std::optional<Stop> advance(const Residual& residual, Chooser& chooser) = 0;
  // Not called for an interrupted run.
  virtual Solution finish(Stop stop) = 0;
  // What a checkpoint holds, if that is more than the current values.
  virtual const Table* checkpoint() const { return nullptr; }
};

// Collective. Backs up, judges and advances until the run ends.
Solution run_loop(Session& session, Iterate& iterate, Rule& rule, bool warm_start);

}  // namespace dist::markov
