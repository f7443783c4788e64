#include <cmath>

#include "markov/graph/backward_search.hpp"
#include "markov/model/subdomain.hpp"
#include "markov/solve/certificates/criteria.hpp"
#include "markov/solve/long_run/several_gains.hpp"
#include "markov/solve/loop.hpp"

namespace dist::markov {
namespace {

// For any V, every state's gain lies between the least and the greatest of TV - V (Odoni's bounds).
// They meet only if all states share one. Any other model is handed on, once they have stalled.
class Average final : public Rule {
 public:
  Average(Session& session, Iterate& iterate) : session_(session), iterate_(iterate) {}

  Verdict judge(const Residual& residual) override {
    const double bound = residual.change.width() / 2 + residual.rounding;
    gain_ = residual.change.middle();
    target_ = target_for(std::abs(gain_), bound);
    return {bound, target_, bound <= target_ ? std::optional{Stop::converged} : std::nullopt};
  }

  std::optional<Stop> advance(const Residual& residual, Chooser& chooser) override {
    if (const Search search = search_due(residual.change.width(), chooser);
        search != Search::none) {
      if (const auto stop = hand_on(residual, chooser, search)) return stop;
    }
    const double wanted = 2 * std::max(target_ - residual.rounding, residual.rounding / 2);
    if (chooser.improve(residual, wanted)) return std::nullopt;
    return hand_on(residual, chooser, Search::graph).value_or(Stop::precision_limit);
  }

  Solution finish(Stop stop) override {
    if (several_) {
      return finish(stop, several_->bias, std::move(several_->actions), std::move(several_->gains),
                    several_->shared);
    }
    const Block& block = iterate_.block();
    const bool has_last = block.range().contains(block.total_states - 1);
    iterate_.advance(0, -iterate_.group().sum(has_last ? iterate_.values().back() : 0.0));
    return finish(stop, iterate_.values(), iterate_.actions(), std::vector(block.states(), gain_),
                  gain_);
  }

 private:
  // What must be found for the model to be handed on: a proof of two gains, several end components,
  // or those and also several closed classes of the greedy policy.
  enum class Search { none, proof, graph, policy };

  Solution finish(Stop stop, std::span<const double> bias, std::vector<Index> actions,
                  std::vector<double> gains, std::optional<double> shared) {
    Solution solution = session_.finish(stop, session_.table_of(bias, std::move(actions)));
    for (double& gain : gains) gain = session_.signed_value(gain);
    solution.table.gains = std::move(gains);
    if (shared) solution.gain = session_.signed_value(*shared);
    return solution;
  }

  double target_for(double gain, double bound) {
    // While the bound cannot tell the gain from 0, this share of the costs stands in for it.
    constexpr double zero_gain_share = 1e-3;
    return session_.target_for(gain > bound ? gain
                                            : zero_gain_share * iterate_.least_costs().magnitude());
  }

  // A search costs many backups, so searches grow ever rarer, and only follow a sign of trouble.
  Search search_due(double width, const Chooser& chooser) {
    const Options& options = session_.options();
    Search due = Search::none;
    if (++steps_ == next_search_) {
      next_search_ *= 2;
      if (width > std::exchange(width_at_last_search_, width) / 2) due = search_after_stall();
    }
    // A policy whose closed classes have different gains is slow to evaluate, and that sends the
    // residual soaring.
    constexpr double spike = 1e3;
    least_width_ = std::min(least_width_, width);
    if (width > spike * least_width_ && !std::exchange(has_spiked_, true) && is_search_cheap())
      return Search::graph;
    if (due == Search::none && chooser.is_costly() && !std::exchange(was_costly_, true) &&
        iterate_.block().total_states > options.thresholds.small_states && is_search_cheap())
      return Search::policy;
    return due;
  }

  // Implicit rows must be listed for a search, which can take many times their memory.
  bool is_search_cheap() const {
    constexpr double cheap_bytes = 1 << 24;
    const ImplicitRows* implicit = iterate_.block().implicit;
    return implicit == nullptr || iterate_.group().sum(listed_bytes(*implicit)) <= cheap_bytes;
  }

  Search search_after_stall() const {
    const Options& options = session_.options();
    const bool is_late =
        steps_ >= options.thresholds.lingering_iterations && options.method == Method::automatic;
    if (is_search_cheap()) return is_late ? Search::graph : Search::proof;
    // Several gains need several closed classes of the best policy, whose rows cost little to list.
    constexpr std::int64_t settled_steps = 16;
    if (has_one_gain_ || steps_ < settled_steps) return Search::none;
    const Block& block = iterate_.block();
    const Subdomain chain(block.group(), agree(block.comm(), [&] {
                            return listed_rows(block.total_states, *block.implicit,
                                               iterate_.policy());
                          }));
    return has_several_end_components(chain, [](Index, Index) { return true; }) ? Search::graph
                                                                                : Search::none;
  }

  // Ends the run by the solver of several gains, if the search finds what it is for.
  std::optional<Stop> hand_on(const Residual& residual, const Chooser& chooser, Search search) {
    if (has_one_gain_) return std::nullopt;
    const Block& given = iterate_.block();
    std::optional<Subdomain> listed;
    if (given.implicit != nullptr) {
      listed.emplace(given.group(), agree(given.comm(), [&] {
                       Model model = listed_rows(given.total_states, *given.implicit);
                       for (double& cost : model.payoff) cost *= given.implicit->costs->sign();
                       return model;
                     }));
    }
    const Block& block = listed ? *listed : given;
    const auto is_greedy = [&](Index state, Index row) {
      return given.action_of(iterate_.policy()[state]) == block.action[row];
    };
    if (search == Search::proof) {
      if (!finds_two_gains(block, is_greedy, residual.rounding)) return std::nullopt;
    } else {
      if (search == Search::policy && !has_several_end_components(block, is_greedy))
        return std::nullopt;
      has_one_gain_ = !has_several_end_components(block, [](Index, Index) { return true; });
      if (has_one_gain_) return std::nullopt;
    }
    session_.log("the states may have different gains: solving each end component by itself");
    several_ = solve_several_gains(block, session_.options(), [&](double gain, double bound) {
      return target_for(gain, bound);
    });
    if (!several_) return Stop::iteration_cap;
    session_.report(chooser.method(), several_->error_bound, several_->target);
    return several_->stop;
  }

  // With d = TV - V, a state's gain is at least the least d that any policy can reach from it, and
  // at most the greatest d that the greedy policy can. Two states whose ranges do not meet have
  // different gains.
  bool finds_two_gains(const Block& block, const auto& is_greedy, double rounding) {
    std::vector<double> change(iterate_.change().begin(), iterate_.change().end());
    const std::vector<double> at_least =
        BackwardSearch(block, distinct_transitions(block)).least_reached(change);
    std::ranges::transform(change, change.begin(), std::negate{});
    const std::vector<double> at_most_negated =
        BackwardSearch(block, is_greedy).least_reached(change);

    const auto greatest = [&](std::span<const double> labels) {
      labels = labels.subspan(block.slots.first_own, block.states());
      return block.group().max(labels.empty() ? -infinity : std::ranges::max(labels));
    };
    const double highest = greatest(at_least);
    return highest + greatest(at_most_negated) > 2 * rounding;
  }

  Session& session_;
  Iterate& iterate_;
  double gain_ = 0;
  double target_ = 0;
  std::int64_t steps_ = 0;
  std::int64_t next_search_ = 4;
  double width_at_last_search_ = infinity, least_width_ = infinity;
  bool has_spiked_ = false, was_costly_ = false;
  bool has_one_gain_ = session_.problem().has_one_gain;
  std::optional<SeveralGains> several_;
};

}  // namespace

Solution solve_average(Session& session, const Block& block) {
  Iterate iterate(block, {.has_gain = true}, session.options().thresholds);
  Average rule(session, iterate);
  return run_loop(session, iterate, rule, session.load_start(iterate));
}

}  // namespace dist::markov
