#include <cmath>

#include "vi/session.hpp"

namespace dist::vi {

// Backward induction is exact but for rounding, which each stage discounts and adds to.
Solution solve_finite(Session& session, Exchange& exchange) {
  const Problem& problem = session.problem();
  const std::size_t states = exchange.model().states();
  Iterate iterate(exchange, Criterion::finite, problem.discount);

  // Only a checkpoint has stages to go on from: an earlier solution cannot shorten the induction.
  Table table;
  if (session.start().iterations > 0) {
    table = session.start().table;
    session.load_start(iterate);
  }
  table.values.reserve(problem.horizon * states);
  table.actions.reserve(problem.horizon * states);

  double magnitude = 0;
  for (const double value : table.values) magnitude = std::max(magnitude, std::abs(value));
  magnitude = exchange.max(magnitude);
  const auto error_after = [&](std::int64_t stages) {
    const double horizon = std::min(static_cast<double>(stages), 1 / (1 - problem.discount));
    return horizon * iterate.relative_rounding() * magnitude;
  };

  while (table.stages < problem.horizon) {
    magnitude = std::max(magnitude, iterate.back_up().backed_up.magnitude());
    iterate.advance(1, 0);
    for (const double value : iterate.values()) table.values.push_back(session.signed_value(value));
    const std::vector<Index> actions = iterate.actions();
    table.actions.insert(table.actions.end(), actions.begin(), actions.end());
    ++table.stages;
    session.report(exchange, Method::value_iteration, error_after(table.stages),
                   session.target_for(magnitude));
    if (table.stages < problem.horizon && session.is_interrupted(exchange, [&] { return table; })) {
      return session.finish(exchange, Stop::interrupted);
    }
  }
  const bool proven =
      std::isfinite(magnitude) && error_after(table.stages) <= session.target_for(magnitude);
  return session.finish(exchange, proven ? Stop::converged : Stop::precision_limit,
                        std::move(table));
}

}  // namespace dist::vi
