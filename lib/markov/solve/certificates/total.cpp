#include <cmath>

#include "markov/solve/certificates/criteria.hpp"
#include "markov/solve/certificates/shortest_path.hpp"
#include "markov/solve/loop.hpp"
#include "markov/solve/solve_equations.hpp"

namespace dist::markov {
namespace {

// A small residual proves nothing under the total criterion, so two vectors are verified instead.
//
// On the quotient, solving with an extra cost of +margin on every step gives U with TU < U, and
// with -margin gives L with TL > L. The second shows that every policy that never stops has an
// infinite cost, so that L <= V*. With that, the first shows that the greedy policy of U stops, and
// costs at most U. The two are about 2 margin times the expected number of steps apart, and the
// margin shrinks until they are close enough.
//
// No margin fits if a policy can linger for exponentially many steps at no cost. If all costs have
// one sign, the relative certificate of solve_equations() then takes over.
class Total final : public Rule {
 public:
  Total(Session& session, Iterate& iterate, const Block& original, const ShortestPath& path,
        bool warm_start)
      : session_(session),
        iterate_(iterate),
        original_(original),
        path_(path),
        scale_(iterate.least_costs().magnitude()),
        target_(session.target_for(scale_)),
        margin_(std::clamp(target_ / 2, 1e-15 * scale_, 1e-3 * scale_)) {
    begin(warm_start ? Phase::upper : Phase::approach);
  }

  Verdict judge(const Residual& residual) override {
    // Every state has a free action and none that gains, and the values are 0.
    if (scale_ == 0) return {0, target_, Stop::converged};
    // Without the extra cost, such a residual has the opposite sign everywhere.
    is_solved_ = residual.change.magnitude() + residual.rounding < wanted();
    if (is_solved_ && phase_ == Phase::lower) accept(residual);
    return {bound_, target_, bound_ <= target_ ? std::optional{Stop::converged} : std::nullopt};
  }

  std::optional<Stop> advance(const Residual& residual, Chooser& chooser) override {
    const std::int64_t iterations = session_.iterations() - session_.start().iterations;
    if (iterations >= session_.options().thresholds.lingering_iterations && prove_by_components())
      return Stop::converged;
    const std::optional<Stop> stop = advance_margins(residual, chooser);
    return stop == Stop::precision_limit && prove_by_components() ? Stop::converged : stop;
  }

  Solution finish(Stop stop) override {
    if (stop == Stop::unbounded) {
      Solution solution = session_.finish(stop);
      solution.witness = *witness_;
      return solution;
    }
    iterate_.group().listen({});  // an answer is not given up for a signal
    if (bound_ == infinity) {
      values_.assign(iterate_.values().begin(), iterate_.values().end());
      policy_.assign(iterate_.policy().begin(), iterate_.policy().end());
    }
    if (!is_policy_lifted_) policy_ = path_.quotient->lift(policy_);
    for (const Index state : original_.all_states()) {
      if (!path_.meets_a_cost[state]) values_[state] = 0;
      policy_[state] = original_.action[policy_[state]];
    }
    Solution solution = session_.finish(stop, session_.table_of(values_, std::move(policy_)));
    if (is_policy_lifted_)
      std::tie(solution.error_bound, solution.target) = std::pair{bound_, target_};
    solution.slack = is_policy_lifted_ ? 0 : slack_;
    return solution;
  }

 private:
  // From below, values would climb out of a cheap cycle by one margin a step. So a cold start first
  // approaches the answer with a large extra cost, which takes them above it at once.
  enum class Phase { approach, upper, lower };
  static constexpr double approach_share = 1.0 / 16;
  static constexpr std::int64_t first_search = 16, patience = 256;

  double wanted() const { return std::abs(iterate_.extra_cost()) / 2; }

  std::optional<Stop> advance_margins(const Residual& residual, Chooser& chooser) {
    if (std::exchange(is_new_phase_, false)) chooser.forget_progress();
    if (is_solved_) return end_phase();

    // A policy that does not stop may have found a cycle that gains. Damped steps even out the
    // residual on it, until it is negative throughout. The searches grow ever rarer.
    if (++steps_ == next_search_) {
      next_search_ *= 2;
      if (phase_ == Phase::lower && steps_ > first_search &&
          (lingers_ ? steps_ >= patience : is_running_away()))
        return leave_lingering();
      if (trapped_state([](Index) { return true; })) damped_until_ = steps_ + steps_ / 4;
    }
    if (steps_ == damped_until_) {
      witness_ =
          trapped_state([&](Index state) { return iterate_.change()[state] < -residual.rounding; });
      if (witness_) return leave_gaining_cycle();
    }
    if (steps_ < damped_until_) {
      iterate_.advance(0.5, 0);
    } else if (!chooser.improve(residual, wanted())) {
      // Rounding is in the way of so small a margin.
      margin_ = least_margin_ = 4 * std::max(margin_, residual.change.width() + residual.rounding);
      if (!std::isfinite(margin_)) return Stop::precision_limit;
      begin(Phase::upper);
    }
    return std::nullopt;
  }

  void begin(Phase phase) {
    phase_ = phase;
    iterate_.set_extra_cost(phase == Phase::approach ? approach_share * scale_
                            : phase == Phase::upper  ? margin_
                                                     : -margin_);
    is_new_phase_ = true;
    steps_ = damped_until_ = 0;
    next_search_ = first_search;
  }

  std::optional<Stop> end_phase() {
    if (phase_ == Phase::upper) {
      upper_.assign(iterate_.values().begin(), iterate_.values().end());
      upper_policy_.assign(iterate_.policy().begin(), iterate_.policy().end());
    } else if (phase_ == Phase::lower) {
      if (margin_ <= least_margin_) return Stop::precision_limit;
      margin_ = std::max(margin_ * std::max(target_ / bound_, 1e-12) / 2, least_margin_);
    }
    begin(phase_ == Phase::upper ? Phase::lower : Phase::upper);
    return std::nullopt;
  }

  // The greedy policy gains on a cycle, perhaps only by the negative extra cost.
  std::optional<Stop> leave_gaining_cycle() {
    constexpr double shrinkage = 64;
    if (phase_ != Phase::lower) return Stop::unbounded;
    std::ranges::copy(upper_, iterate_.values().begin());
    // A cycle that gains from the smallest margin costs nothing on average, as far as float64 can
    // tell. With gains on it, its total oscillates for ever.
    if (margin_ <= least_margin_) {
      const bool has_gains = iterate_.group().any(
          std::ranges::any_of(iterate_.block().cost, [](double cost) { return cost < 0; }));
      return has_gains ? Stop::unbounded : Stop::precision_limit;
    }
    margin_ = std::max(margin_ / shrinkage, least_margin_);
    begin(Phase::upper);
    return std::nullopt;
  }

  // A policy that lingers at no cost collects the margin over exponentially many steps.
  bool is_running_away() {
    double fall = 0, magnitude = scale_;
    for (const Index state : iterate_.block().all_states()) {
      fall = std::max(fall, upper_[state] - iterate_.values()[state]);
      magnitude = std::max(magnitude, std::abs(upper_[state]));
    }
    return iterate_.group().max(fall) > 2 * iterate_.group().max(magnitude);
  }

  // A far smaller margin gets one try.
  std::optional<Stop> leave_lingering() {
    constexpr double shrinkage = 1024;
    std::ranges::copy(upper_, iterate_.values().begin());
    if (std::exchange(lingers_, true) || margin_ <= least_margin_) return Stop::precision_limit;
    margin_ = std::max(margin_ / shrinkage, least_margin_);
    begin(Phase::upper);
    return std::nullopt;
  }

  // A state from which the greedy policy never stops, and meets only states that pass the test.
  std::optional<Index> trapped_state(const std::function<bool(Index)>& test) {
    const Block& block = iterate_.block();
    const std::span<const Index> policy = iterate_.policy();
    const std::vector<bool> escapes =
        BackwardSearch(block, [&](Index state, Index row) {
          return policy[state] == row;
        }).reaches([&](Index state) { return block.stops(policy[state]) || !test(state); });
    return block.first_state_where([&](Index state) { return !escapes[state]; });
  }

  // Collective. Has one try, of a few sweeps for each component. Returns whether that has met the
  // target.
  bool prove_by_components() {
    constexpr std::int64_t few_sweeps = 256;
    if (!std::exchange(may_prove_by_components_, false)) return false;
    Group& group = iterate_.group();
    Interval costs;
    for (const double cost : original_.cost) costs.include(cost);
    costs = group.hull(costs);
    if (costs.low < 0 && costs.high > 0) return false;
    bool has_free_step = false;
    std::vector<double> sizes;
    for (const Index state : original_.all_states()) {
      for (const Index row : original_.rows_of(state)) {
        sizes.push_back(std::abs(original_.cost[row]));
        has_free_step |= sizes.back() == 0 && !original_.is_self_loop(state, row);
      }
    }
    if (!group.any(has_free_step)) return false;

    const Options& options = session_.options();
    const Tolerance tolerance{options.tolerance, options.absolute_tolerance};
    const Subdomain graph(group, original_, Numbering::ghosts_last);
    SolverContext context = context_for(graph, options.thresholds, few_sweeps);
    Buffer<Bounds> values;
    std::vector<Index> policy(graph.first_row.begin(), graph.first_row.end() - 1);
    double bound = 0, target = 0;
    const auto attempt = [&] {
      values.assign(graph.slots.count, open_value);
      solve_equations({graph, {.maximize = costs.low < 0}, values, sizes, 0, policy}, context);
      const auto [widest, largest] = extent_of(group, values);
      bound = widest / 2 + 0x1p-52 * largest;
      target = tolerance.widest(largest) / 2;
      return std::isfinite(largest) ? bound / target : infinity;
    };
    try {
      if (!narrow_down(group, tolerance, context, attempt)) return false;
    } catch (const AgreedError& error) {
      if (error.status() != ExitStatus::not_converged) throw;
      return false;  // the sweeps were too few
    }
    session_.log("the bound is proven component by component: a policy can linger at no cost");
    values_.resize(graph.states());
    for (const Index state : graph.all_states())
      values_[state] = costs.low < 0 ? -values[state].middle() : values[state].middle();
    policy_ = std::move(policy);
    is_policy_lifted_ = true;
    std::tie(bound_, target_) = std::pair{bound, target};
    return true;
  }

  // The current values are the lower vector.
  void accept(const Residual& residual) {
    const std::span<const double> lower = iterate_.values();
    double gap = 0, magnitude = 0;
    values_.resize(upper_.size());
    for (const Index state : iterate_.block().all_states()) {
      values_[state] = lower[state] / 2 + upper_[state] / 2;
      if (!path_.meets_a_cost[state]) continue;
      gap = std::max(gap, upper_[state] - lower[state]);
      magnitude = std::max(magnitude, std::abs(values_[state]));
    }
    policy_ = upper_policy_;
    slack_ = wanted();
    bound_ = iterate_.group().max(gap) / 2 + residual.resolution;
    target_ = session_.target_for(iterate_.group().max(magnitude));
  }

  Session& session_;
  Iterate& iterate_;
  const Block& original_;
  const ShortestPath& path_;
  bool may_prove_by_components_ = session_.options().method == Method::automatic &&
                                  session_.options().thresholds.lingering_iterations > 0;
  double scale_;  // of the costs
  double target_;
  double margin_;
  double least_margin_ = 0;  // below which rounding was seen to get in the way

  Phase phase_ = Phase::approach;
  bool is_new_phase_ = true;
  bool is_solved_ = false;
  bool lingers_ = false;
  std::int64_t steps_ = 0, next_search_ = 0, damped_until_ = 0;
  std::vector<double> upper_;
  std::vector<Index> upper_policy_;
  std::optional<Index> witness_;

  // The best answer that is proven so far.
  std::vector<double> values_;
  std::vector<Index> policy_;
  bool is_policy_lifted_ = false;  // to the original rows
  double bound_ = infinity;
  double slack_ = 0;
};

}  // namespace

Solution solve_total(Session& session, const Block& block) {
  ShortestPath path(block);
  if (path.unbounded_state) {
    Solution solution = session.finish(Stop::unbounded);
    solution.witness = *path.unbounded_state;
    return solution;
  }
  const Subdomain quotient = path.quotient->take();
  Iterate iterate(quotient, {.may_stop = true}, session.options().thresholds);
  const bool warm_start = session.load_start(iterate);
  Total rule(session, iterate, block, path, warm_start);
  return run_loop(session, iterate, rule, warm_start);
}

}  // namespace dist::markov
