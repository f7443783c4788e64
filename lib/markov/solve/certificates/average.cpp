#include <cmath>

#include "markov/graph/backward_search.hpp"
#include "markov/model/subdomain.hpp"
#include "markov/solve/certificates/criteria.hpp"
#include "markov/solve/loop.hpp"

namespace dist::markov {
namespace {

// For any V, every state's gain lies between the least and the greatest of TV - V (Odoni's bounds).
class Average final : public Rule {
 public:
  Average(Session& session, Iterate& iterate) : session_(session), iterate_(iterate) {}

  Verdict judge(const Residual& residual) override {
    // While the bound cannot tell the gain from 0, this share of the costs stands in for it.
    constexpr double zero_gain_share = 1e-3;
    const double bound = residual.change.width() / 2 + residual.rounding;
    gain_ = residual.change.middle();
    target_ = session_.target_for(std::abs(gain_) > bound
                                      ? std::abs(gain_)
                                      : zero_gain_share * iterate_.least_costs().magnitude());
    return {bound, target_, bound <= target_ ? std::optional{Stop::converged} : std::nullopt};
  }

  std::optional<Stop> advance(const Residual& residual, Chooser& chooser) override {
    // A search of the graph costs many backups, so searches grow ever rarer, and only follow a
    // stall.
    if (++steps_ == next_search_) {
      next_search_ *= 2;
      const double width = residual.change.width();
      const bool stalled = width > std::exchange(width_at_last_search_, width) / 2;
      if (stalled && finds_two_gains(residual.rounding)) return Stop::no_single_gain;
    }
    const double wanted = 2 * std::max(target_ - residual.rounding, residual.rounding / 2);
    if (chooser.improve(residual, wanted)) return std::nullopt;
    return finds_two_gains(residual.rounding) ? Stop::no_single_gain : Stop::precision_limit;
  }

  Solution finish(Stop stop) override {
    if (stop == Stop::no_single_gain) {
      Solution solution = session_.finish(stop);
      std::tie(solution.witness, solution.other_witness) = witnesses_;
      return solution;
    }
    const Block& block = iterate_.block();
    const bool has_last = block.range().contains(block.total_states - 1);
    iterate_.advance(0, -iterate_.group().sum(has_last ? iterate_.values().back() : 0.0));
    Solution solution =
        session_.finish(stop, session_.table_of(iterate_.values(), iterate_.actions()));
    solution.gain = session_.signed_value(gain_);
    return solution;
  }

 private:
  // With d = TV - V, a state's gain is at least the least d that any policy can reach from it, and
  // at most the greatest d that the greedy policy can. Two states whose ranges do not meet prove
  // that there is no single gain.
  bool finds_two_gains(double rounding) {
    const Block& given = iterate_.block();
    std::optional<Subdomain> listed;
    if (given.implicit != nullptr)
      listed.emplace(given.group(), agree(given.comm(), [&] {
                       return listed_rows(given.total_states, *given.implicit);
                     }));
    const Block& block = listed ? *listed : given;
    std::vector<double> change(iterate_.change().begin(), iterate_.change().end());
    const std::vector<double> at_least =
        BackwardSearch(block, distinct_transitions(block)).least_reached(change);
    std::ranges::transform(change, change.begin(), std::negate{});
    const auto is_greedy = [&](Index state, Index row) {
      return given.action_of(iterate_.policy()[state]) == block.action[row];
    };
    const std::vector<double> at_most_negated =
        BackwardSearch(block, is_greedy).least_reached(change);

    const auto greatest = [&](std::span<const double> labels) {
      labels = labels.subspan(block.slots.first_own, block.states());
      const double top = block.group().max(labels.empty() ? -infinity : std::ranges::max(labels));
      return std::pair{top, block.first_state_where([&](Index s) { return labels[s] == top; })};
    };
    const auto [highest, high_state] = greatest(at_least);
    const auto [lowest_negated, low_state] = greatest(at_most_negated);
    witnesses_ = {low_state.value_or(0), high_state.value_or(0)};
    return highest + lowest_negated > 2 * rounding;
  }

  Session& session_;
  Iterate& iterate_;
  double gain_ = 0;
  double target_ = 0;
  std::int64_t steps_ = 0;
  // Implicit rows must be listed for it, which can take many times their memory.
  std::int64_t next_search_ = iterate_.block().implicit != nullptr ? 4096 : 4;
  double width_at_last_search_ = infinity;
  std::pair<Index, Index> witnesses_;
};

}  // namespace

Solution solve_average(Session& session, const Block& block) {
  Iterate iterate(block, {.has_gain = true}, session.options().thresholds);
  Average rule(session, iterate);
  return run_loop(session, iterate, rule, session.load_start(iterate));
}

}  // namespace dist::markov
