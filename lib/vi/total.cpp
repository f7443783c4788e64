// The total criterion. A small residual proves nothing here, so two vectors are verified instead.
//
// On the quotient, solving with a surcharge of +e on every step gives U with TU < U, and with -e
// gives L with TL > L. The second shows that every policy that never stops has an infinite cost, so
// that L <= V*. With that, the first shows that the greedy policy of U stops, and costs at most U.
// The two are about 2 e times the expected number of steps apart, and e shrinks until that will do.

#include <cmath>

#include "vi/improver.hpp"
#include "vi/quotient.hpp"
#include "vi/session.hpp"

namespace dist::vi {
namespace {

constexpr auto backwards = Digraph::Direction::to_predecessors;

template <class Test>
bool any_row(const mdp::Model& model, Index state, const Test& test) {
  for (Index row = model.first_row[state]; row < model.first_row[state + 1]; ++row) {
    if (test(row)) return true;
  }
  return false;
}

// What the graph alone tells.
struct Structure {
  std::optional<Index> never_stops;
  std::vector<bool> meets_a_cost;  // the other states are worth exactly 0
};

Structure analyse(Exchange& exchange) {
  const mdp::Model& model = exchange.model();
  const Digraph graph(exchange, all_transitions(exchange), backwards);
  const auto can_reach = [&](const auto& test) {
    return graph.reached_from([&](Index state) { return any_row(model, state, test); });
  };
  const std::vector<bool> can_stop = can_reach([&](Index row) { return model.is_empty(row); });
  return {first_state_where(exchange, [&](Index state) { return !can_stop[state]; }),
          can_reach([&](Index row) { return model.payoff[row] != 0; })};
}

class Squeeze {
 public:
  Squeeze(Session& session, Exchange& exchange, Quotient& quotient, std::vector<bool> meets_a_cost)
      : session_(session),
        exchange_(exchange),
        quotient_(quotient),
        meets_a_cost_(std::move(meets_a_cost)),
        iterate_(exchange, Criterion::total, 1.0),
        improver_(iterate_, session.options(), session.hooks(), session.load_start(iterate_)) {}

  Solution run() {
    const double scale = typical_cost(exchange_);
    if (scale == 0) return all_zero();
    target_ = session_.target_for(scale);
    double margin = std::clamp(target_ / 2, 1e-15 * scale, 1e-3 * scale);
    double least_margin = 0;  // below which rounding was seen to get in the way

    // From below, values would climb out of a cheap cycle by one margin a step. A large surcharge
    // takes them above the answer at once.
    const Phase first = session_.start().table.stages == 0 ? settle(scale / 16) : Phase::settled;
    if (first == Phase::trapped) return unbounded();
    if (first == Phase::stopped) return finish(stop_);

    while (true) {
      Phase phase = settle(+margin);
      if (phase == Phase::trapped) return unbounded();
      if (phase == Phase::settled) {
        const std::vector<double> upper(iterate_.values().begin(), iterate_.values().end());
        const std::vector<Index> policy(iterate_.policy().begin(), iterate_.policy().end());
        phase = settle(-margin);
        if (phase == Phase::settled) accept(upper, policy);
        if (phase == Phase::trapped) std::ranges::copy(upper, iterate_.values().begin());
      }

      switch (phase) {
        case Phase::stopped: return finish(stop_);
        case Phase::too_fine:
          margin = least_margin = 4 * std::max(margin, last_.change.width() + last_.rounding);
          if (!std::isfinite(margin)) return finish(Stop::precision_limit);
          break;
        case Phase::trapped:
          // A cycle that gains from the smallest margin costs nothing on average, as far as float64
          // can tell. With gains on it, its total swings for ever.
          if (margin <= least_margin)
            return has_gains() ? unbounded() : finish(Stop::precision_limit);
          margin = std::max(margin / 64, least_margin);
          break;
        case Phase::settled:
          if (bound_ <= target_) return finish(Stop::converged);
          if (margin <= least_margin) return finish(Stop::precision_limit);
          margin = std::max(margin * std::max(target_ / bound_, 1e-12) / 2, least_margin);
      }
    }
  }

 private:
  enum class Phase { settled, trapped, too_fine, stopped };

  // Iterates until the residual is within half the surcharge, so that without the surcharge it
  // has the opposite sign everywhere.
  Phase settle(double surcharge) {
    const double wanted = std::abs(surcharge) / 2;
    iterate_.set_surcharge(surcharge);
    improver_.forget_progress();
    std::int64_t damped_until = 0;
    for (std::int64_t step = 1, next_look = 16;; ++step) {
      if (step == 1 && has_backup_ && session_.iterations() >= session_.options().max_iterations) {
        stop_ = Stop::iteration_cap;
        return Phase::stopped;
      }
      has_backup_ = true;
      last_ = iterate_.back_up();
      session_.report(exchange_, improver_.method(), bound_, target_);
      if (last_.change.magnitude() + last_.rounding < wanted) return Phase::settled;
      if (const std::optional<Stop> stop = session_.reason_to_stop(iterate_)) {
        stop_ = *stop;
        return Phase::stopped;
      }

      // A policy that does not stop may have found a cycle that gains. Damped steps even out the
      // residual on it, until it is negative throughout. Looks grow ever rarer.
      if (step == next_look) {
        next_look *= 2;
        if (trapped_state([](Index) { return true; })) damped_until = step + step / 4;
      }
      if (step == damped_until) {
        witness_ = trapped_state([&](Index state) {
          return iterate_.backed_up()[state] - iterate_.values()[state] < -last_.rounding;
        });
        if (witness_) return Phase::trapped;
      }
      if (step < damped_until) {
        iterate_.advance(0.5, 0);
      } else if (!improver_.improve(last_, wanted)) {
        return Phase::too_fine;
      }
    }
  }

  // A state from which the greedy policy never stops, and meets only states that pass the test.
  std::optional<Index> trapped_state(const std::function<bool(Index)>& test) {
    const std::span<const Index> policy = iterate_.policy();
    const std::vector<bool> escapes =
        Digraph(exchange_, transitions_of_policy(exchange_, policy), backwards)
            .reached_from([&](Index state) {
              return exchange_.model().is_empty(policy[state]) || !test(state);
            });
    return first_state_where(exchange_, [&](Index state) { return !escapes[state]; });
  }

  // The current values are the lower vector.
  void accept(const std::vector<double>& upper, const std::vector<Index>& policy) {
    const std::span<const double> lower = iterate_.values();
    double gap = 0, magnitude = 0;
    values_.resize(upper.size());
    for (std::size_t state = 0; state < upper.size(); ++state) {
      values_[state] = meets_a_cost_[state] ? lower[state] / 2 + upper[state] / 2 : 0.0;
      if (meets_a_cost_[state]) gap = std::max(gap, upper[state] - lower[state]);
      magnitude = std::max(magnitude, std::abs(values_[state]));
    }
    policy_ = policy;
    bound_ = exchange_.max(gap) / 2 + last_.rounding;
    target_ = session_.target_for(exchange_.max(magnitude));
  }

  bool has_gains() {
    const auto& costs = exchange_.model().payoff;
    return exchange_.min(costs.empty() ? 0 : std::ranges::min(costs)) < 0;
  }

  // Every state has a free action and none that gains.
  Solution all_zero() {
    std::ranges::fill(iterate_.values(), 0.0);
    iterate_.back_up();
    session_.report(exchange_, improver_.method(), 0, session_.target_for(0));
    return finish(Stop::converged);
  }

  Solution unbounded() {
    Solution solution = session_.finish(exchange_, Stop::unbounded);
    solution.witness = *witness_;
    return solution;
  }

  Solution finish(Stop stop) {
    if (stop == Stop::interrupted) return session_.finish(exchange_, stop);
    const bool proven = bound_ < mdp::infinity;
    for (std::size_t state = 0; state < meets_a_cost_.size(); ++state) {
      if (!meets_a_cost_[state]) iterate_.values()[state] = 0;
    }
    const auto actions = quotient_.lift(exchange_.model(), proven ? policy_ : iterate_.policy());
    Solution solution = session_.finish(
        exchange_, stop, session_.table_of(proven ? values_ : iterate_.values(), actions));
    if (proven) std::tie(solution.error_bound, solution.target) = std::pair{bound_, target_};
    return solution;
  }

  Session& session_;
  Exchange& exchange_;
  Quotient& quotient_;
  std::vector<bool> meets_a_cost_;
  Iterate iterate_;
  Improver improver_;

  bool has_backup_ = false;
  Residual last_;
  Stop stop_ = Stop::converged;
  std::optional<Index> witness_;

  // The best answer that is proven so far.
  std::vector<double> values_;
  std::vector<Index> policy_;
  double bound_ = mdp::infinity;
  double target_ = 0;
};

}  // namespace

Solution solve_total(Session& session, Comm& comm, mdp::Model model) {
  Exchange original(comm, std::move(model), session.options().exchange);
  const auto unbounded_at = [&](Index state) {
    Solution solution = session.finish(original, Stop::unbounded);
    solution.witness = state;
    return solution;
  };
  const std::optional<Index> gains_in_place = first_state_where(original, [&](Index state) {
    return any_row(original.model(), state, [&](Index row) {
      return original.model().payoff[row] < 0 && is_self_loop(original, state, row);
    });
  });
  if (gains_in_place) return unbounded_at(*gains_in_place);

  Quotient quotient(original);
  Exchange exchange(comm, quotient.take_model(), session.options().exchange);
  Structure structure = analyse(exchange);
  if (structure.never_stops) return unbounded_at(*structure.never_stops);
  return Squeeze(session, exchange, quotient, std::move(structure.meets_a_cost)).run();
}

}  // namespace dist::vi
