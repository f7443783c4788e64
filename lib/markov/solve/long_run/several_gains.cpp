#include "markov/solve/long_run/several_gains.hpp"

#include "markov/graph/end_components.hpp"
#include "markov/model/subdomain.hpp"
#include "markov/solve/long_run/bias.hpp"
#include "markov/solve/long_run/long_run.hpp"

namespace dist::markov {
namespace {

class Multichain {
 public:
  Multichain(const Block& block, const Options& options,
             const std::function<double(double, double)>& target_for)
      : options_(options),
        target_for_(target_for),
        group_(
            block.comm(), [&block] { return block.group().poll_here(); },
            options.thresholds.poll_period),
        graph_(group_, block, Numbering::ghosts_last),
        context_(context_for(graph_, options.thresholds, options.max_iterations)),
        bounds_(graph_.slots.count),
        policy_(graph_.first_row.begin(), graph_.first_row.end() - 1) {}

  SeveralGains run() && {
    ClassBiases classes;
    const bool is_proven = narrow_down(group_, {options_.tolerance}, context_, [&] {
      solve_gains(graph_, bounds_, policy_, &classes);
      return measure();
    });
    found_.stop = is_proven ? Stop::converged : Stop::precision_limit;
    graph_.layout->share(bounds_);
    // What follows has a component for each class, and needs no more digits than the tolerance.
    Thresholds& thresholds = context_.thresholds;
    thresholds.small_chain = std::min(thresholds.small_chain, thresholds.small_states);
    thresholds.least_elimination_budget /= 16;
    Bias bias = find_bias(graph_, bounds_, found_.error_bound, policy_, classes, context_);
    found_.bias = std::move(bias.values);
    if (group_.any(!bias.greedy.empty() && bias.greedy != policy_)) adopt_if_as_good(bias.greedy);
    for (const Index row : policy_) found_.actions.push_back(graph_.action[row]);
    return std::move(found_);
  }

 private:
  void solve_gains(const Block& graph, std::span<Bounds> values, std::span<Index> policy,
                   ClassBiases* biases) {
    const Equations equations{.graph = graph,
                              .objective = {.maximize = false},
                              .values = values,
                              .rewards = graph.cost,
                              .policy = policy,
                              .reward_rounding = 0};
    context_.allows_absolute_bounds = true;
    solve_long_run({.equations = equations,
                    .least_gain = target_for_(0, 0) / options_.tolerance,
                    .biases = biases},
                   context_);
  }

  // Returns how many times too wide the bounds are.
  double measure() {
    Interval all, middles;
    double widest = 0;
    found_.gains.clear();
    for (const Bounds gain : std::span{bounds_}.first(graph_.states())) {
      all = hull(all, {gain.low, gain.high});
      middles.include(found_.gains.emplace_back(gain.middle()));
      widest = std::max(widest, std::isfinite(gain.middle()) ? gain.width() : infinity);
    }
    all = group_.hull(all);
    const double largest = group_.hull(middles).magnitude();
    const auto bound_for = [&](double width) {
      return width == 0 ? 0 : width / 2 + 2 * epsilon * largest;
    };
    found_.error_bound = bound_for(group_.max(widest));
    found_.target = target_for_(largest, found_.error_bound);
    found_.shared.reset();
    if (bound_for(all.width()) <= found_.target) {
      found_.error_bound = bound_for(all.width());
      std::ranges::fill(found_.gains, found_.shared.emplace(all.middle()));
    }
    if (!std::isfinite(found_.error_bound)) return infinity;
    return found_.error_bound == 0 ? 0 : found_.error_bound / found_.target;
  }

  // A policy that is greedy for the bias does not dawdle on its way. But a row that loses too
  // little to tell may be taken so often that it matters, so the policy must prove what it earns.
  void adopt_if_as_good(const std::vector<Index>& greedy) {
    Model model;
    for (const Index row : greedy) {
      for (const Index k : graph_.transitions_of(row))
        model.add_transition(graph_.state_at(graph_.next_slot[k]), graph_.probability[k]);
      model.end_row(row, graph_.cost[row]);
      model.end_state();
    }
    const Subdomain chain(group_, std::move(model), Numbering::ghosts_last);
    Buffer<Bounds> earned(chain.slots.count);
    try {
      solve_gains(chain, earned, {}, nullptr);
    } catch (const AgreedError& error) {
      if (error.status() != ExitStatus::not_converged) throw;
      return;
    }
    double loss = 0;
    for (const Index state : graph_.all_states())
      loss = std::max(loss, (earned[state].high - found_.gains[state]) * (1 + 2 * epsilon));
    loss = group_.max(loss);
    if (!(loss <= found_.target)) return;
    policy_ = greedy;
    found_.error_bound = std::max(found_.error_bound, loss);
  }

  const Options& options_;
  const std::function<double(double, double)>& target_for_;
  Group group_;
  Subdomain graph_;
  SolverContext context_;
  Buffer<Bounds> bounds_;  // for each slot
  std::vector<Index> policy_;
  SeveralGains found_;
};

}  // namespace

std::optional<SeveralGains> solve_several_gains(
    const Block& block, const Options& options,
    const std::function<double(double, double)>& target_for) {
  try {
    return Multichain(block, options, target_for).run();
  } catch (const AgreedError& error) {
    if (error.status() != ExitStatus::not_converged) throw;
    return std::nullopt;
  }
}

bool has_several_end_components(const Block& block,
                                const std::function<bool(Index state, Index row)>& may_take) {
  std::vector<bool> is_candidate(block.rows());
  for (const Index state : block.all_states()) {
    for (const Index row : block.rows_of(state)) is_candidate[row] = may_take(state, row);
  }
  const EndComponents components =
      find_end_components(block, [&](Index row) -> bool { return is_candidate[row]; });
  double count = 0;
  for (const Index state : block.all_states()) {
    const Index leader = components.leader[state];
    const auto is_loop = [&](Index row) {
      return is_candidate[row] && block.is_self_loop(state, row);
    };
    if (leader == EndComponents::none ? block.any_row(state, is_loop)
                                      : leader == block.first_state + state)
      ++count;
  }
  return block.group().sum(count) > 1;
}

}  // namespace dist::markov
