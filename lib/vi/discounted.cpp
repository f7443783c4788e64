#include <cmath>

#include "mdp/in_place.hpp"
#include "vi/improver.hpp"
#include "vi/session.hpp"

namespace dist::vi {
namespace {

// With d = TV - V and k = discount / (1 - discount), V* lies between TV + k min d and
// TV + k max d (MacQueen's bounds). The answer is the midpoint, TV + shift.
struct Enclosure {
  double shift = 0;
  double magnitude = 0;  // of the answer
  double rounding = 0;   // the part of the bound that no iteration removes
  double error_bound = 0;
};

Enclosure enclose(const Iterate& iterate, const Residual& residual) {
  const double horizon = 1 / (1 - iterate.discount());
  const double k = iterate.discount() * horizon;
  const double shift = k * residual.change.middle();
  const double radius = k * residual.change.width() / 2;
  const double magnitude =
      mdp::Interval{residual.backed_up.low + shift, residual.backed_up.high + shift}.magnitude();
  const double rounding =
      horizon * std::max(residual.rounding, iterate.relative_rounding() * (magnitude + radius));
  if (!std::isfinite(radius + rounding)) return {0, 0, mdp::infinity, mdp::infinity};
  return {shift, magnitude, rounding, radius + rounding};
}

void write_exact_values(Iterate& iterate) {
  const Exchange& exchange = iterate.exchange();
  for (Index state = 0; state < exchange.model().states(); ++state) {
    if (mdp::is_absorbing(exchange.model(), exchange.slots(), state)) {
      iterate.values()[state] = mdp::least_cost(exchange.model(), state) / (1 - iterate.discount());
    }
  }
}

}  // namespace

Solution solve_discounted(Session& session, Exchange& exchange) {
  const double discount = session.problem().discount;
  Iterate iterate(exchange, Criterion::discounted, discount);
  Improver improver(iterate, session.options(), session.hooks(), session.load_start(iterate));

  std::optional<Stop> stop;
  Enclosure enclosure;
  while (!stop) {
    const Residual residual = iterate.back_up();
    enclosure = enclose(iterate, residual);
    const double target = session.target_for(enclosure.magnitude);
    session.report(exchange, improver.method(), enclosure.error_bound, target);
    stop = enclosure.error_bound <= target ? Stop::converged : session.reason_to_stop(iterate);
    if (stop) break;

    // A start far from the answer would be taken for a limit of precision.
    if (residual.backed_up.magnitude() > 4 * (enclosure.magnitude + enclosure.error_bound)) {
      iterate.advance(1, enclosure.shift);
      continue;
    }
    // Where the target is out of reach, go on while the bound is more than twice the best possible.
    const double room = target > 1.1 * enclosure.rounding ? target - enclosure.rounding : 0;
    const double radius = room > 0 ? room : enclosure.rounding;
    const double wanted = 2 * radius * (1 - discount) / discount;
    if (residual.change.width() <= wanted || !improver.improve(residual, wanted)) {
      stop = Stop::precision_limit;
    }
  }
  if (stop == Stop::interrupted) return session.finish(exchange, *stop);

  iterate.advance(1, enclosure.shift);
  write_exact_values(iterate);
  iterate.back_up();  // for the policy that is greedy for the values as written
  return session.finish(exchange, *stop, session.table_of(iterate.values(), iterate.actions()));
}

}  // namespace dist::vi
