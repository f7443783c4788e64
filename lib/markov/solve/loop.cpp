#include "markov/solve/loop.hpp"

#include <cmath>

namespace dist::markov {
namespace {

// A minimum or a maximum may drop a NaN, so a bound says nothing once a value has overflowed.
Solution unless_overflowed(Solution solution, Group& group) {
  const auto is_finite = [](double x) { return std::isfinite(x); };
  const bool is_sound = is_finite(solution.error_bound + solution.gain.value_or(0)) &&
                        std::ranges::all_of(solution.table.values, is_finite);
  if (solution.stop != Stop::converged || group.max(is_sound ? 0.0 : 1.0) == 0) return solution;
  solution.stop = Stop::precision_limit;
  solution.error_bound = infinity;
  return solution;
}

}  // namespace

Solution run_loop(Session& session, Iterate& iterate, Rule& rule, bool warm_start) {
  Chooser chooser(
      iterate, session.options(), [&](std::string_view decision) { session.log(decision); },
      warm_start);
  const auto save = [&](std::span<const double> values) {
    const Table* own = rule.checkpoint();
    session.save(own != nullptr ? *own : session.table_of(values, iterate.actions()));
  };

  while (true) {
    const Residual residual = iterate.back_up();
    const Rule::Verdict verdict = rule.judge(residual);
    session.report(chooser.method(), verdict.error_bound, verdict.target);
    if (verdict.stop) return unless_overflowed(rule.finish(*verdict.stop), iterate.group());

    const Demand demand = iterate.group().poll();
    if (demand != Demand::carry_on) save(iterate.values());
    if (demand == Demand::checkpoint_and_stop) return session.finish(Stop::interrupted);
    if (session.iterations() >= session.options().max_iterations) {
      return rule.finish(Stop::iteration_cap);
    }
    try {
      if (const std::optional<Stop> stop = rule.advance(residual, chooser)) {
        return rule.finish(*stop);
      }
    } catch (const AgreedStop&) {
      save(iterate.backed_up());  // the values themselves may be half written
      return session.finish(Stop::interrupted);
    }
  }
}

}  // namespace dist::markov
