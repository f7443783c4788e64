// The gains, and a policy that earns them, are those of the long run. With only the rows that keep a
// state's gain, and that gain taken off their costs, every state's gain is 0. The bias of that
// model solves the second of the multichain optimality equations (Puterman, 1994, section 9.1).

#include "markov/solve/long_run/several_gains.hpp"

#include "markov/graph/end_components.hpp"
#include "markov/model/builder.hpp"
#include "markov/model/subdomain.hpp"
#include "markov/solve/long_run/long_run.hpp"
#include "markov/solve/solver.hpp"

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
    const bool is_proven = narrow_down(group_, {options_.tolerance}, context_, [&] {
      solve_gains(graph_, bounds_, policy_);
      return measure();
    });
    found_.stop = is_proven ? Stop::converged : Stop::precision_limit;
    found_.bias.assign(graph_.states(), 0);
    if (std::isfinite(found_.error_bound)) find_bias();
    for (const Index row : policy_) found_.actions.push_back(graph_.action[row]);
    return std::move(found_);
  }

 private:
  void solve_gains(const Block& graph, std::span<Bounds> values, std::span<Index> policy) {
    const Equations equations{.graph = graph,
                              .objective = {.maximize = false},
                              .values = values,
                              .rewards = graph.cost,
                              .policy = policy,
                              .reward_rounding = 0};
    context_.allows_absolute_bounds = true;
    solve_long_run({.equations = equations, .least_gain = target_for_(0, 0) / options_.tolerance},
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
    const auto bound_for = [&](double width) { return width == 0 ? 0 : width / 2 + 2 * epsilon * largest; };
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

  bool may_keep_gain(Index state, Index row) const {
    double change = 0;
    for (const Index k : graph_.transitions_of(row)) {
      const Index next = graph_.next_slot[k];
      if (next == state) continue;
      const double step = graph_.probability[k] * (bounds_[next].low - bounds_[state].high);
      change += step - context_.rounding * std::abs(step);
    }
    return change <= 0;
  }

  // Of the rows that pass keep(state, row), whose actions are their numbers.
  Model model_of(const auto& keep, const auto& cost_of) {
    return agree(graph_.comm(), [&] {
      ModelBuilder builder(graph_.total_states, graph_.first_state,
                           {graph_.states(), graph_.states(), graph_.states()}, {.normalize = true});
      for (const Index state : graph_.all_states()) {
        group_.spend(4);
        for (const Index row : graph_.rows_of(state)) {
          if (!keep(state, row)) continue;
          for (const Index k : graph_.transitions_of(row))
            builder.add_transition(graph_.state_at(graph_.next_slot[k]), graph_.probability[k]);
          builder.end_row(row, cost_of(state, row));
        }
        builder.end_state();
      }
      return std::move(builder).finish();
    });
  }

  void find_bias() {
    // The bias has no bound, so it is not worth any number of iterations.
    constexpr std::int64_t most_iterations = 1000;
    graph_.layout->share(bounds_);
    Solution bias = solve(
        graph_.comm(),
        model_of([&](Index state, Index row) { return row == policy_[state] || may_keep_gain(state, row); },
                 [&](Index state, Index row) {
                   return std::clamp(graph_.cost[row] - found_.gains[state], -largest_low, largest_low);
                 }),
        {.criterion = Criterion::average, .has_one_gain = true},
        {.absolute_tolerance = std::max({found_.target, 2 * found_.error_bound, underflow}),
         .max_iterations = most_iterations,
         .thresholds = options_.thresholds},
        {.poll = [&] { return group_.poll_here(); }});
    if (bias.stop == Stop::interrupted) throw AgreedStop();
    found_.bias = std::move(bias.table.values);
    if (group_.any(bias.table.actions != policy_)) adopt_if_as_good(bias.table.actions);
  }

  // A policy that is greedy for the bias does not dawdle on its way. But a row that loses too little
  // to tell may be taken so often that it matters, so the policy must prove what it earns.
  void adopt_if_as_good(const std::vector<Index>& greedy) {
    const Model model = model_of([&](Index state, Index row) { return row == greedy[state]; },
                                 [&](Index, Index row) { return graph_.cost[row]; });
    const Subdomain chain(group_, Block(model), Numbering::ghosts_last);
    Buffer<Bounds> earned(chain.slots.count);
    solve_gains(chain, earned, {});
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

bool has_several_end_components(const Block& block) {
  const EndComponents components = find_end_components(block, [](Index) { return true; });
  double count = 0;
  for (const Index state : block.all_states()) {
    const Index leader = components.leader[state];
    const auto is_loop = [&](Index row) { return block.is_self_loop(state, row); };
    if (leader == EndComponents::none ? block.any_row(state, is_loop)
                                      : leader == block.first_state + state)
      ++count;
  }
  return block.group().sum(count) > 1;
}

}  // namespace dist::markov
