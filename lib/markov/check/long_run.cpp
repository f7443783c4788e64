// Each closed class of a chain has one gain, and any other state has the mean of those that it
// reaches. The increments of a few sweeps prove the gain of a class that mixes fast. Any other is
// solved as under the average criterion, and Odoni's bounds prove its gain.
//
// Those bounds are absolute, and cannot resolve a rare event. If more sweeps cannot either, or the
// class is small, the gain is the reward of a return to one state divided by the return's length.

#include "markov/check/long_run.hpp"

#include <map>

#include "markov/check/bounded.hpp"
#include "markov/graph/end_components.hpp"
#include "markov/model/builder.hpp"
#include "markov/model/subdomain.hpp"
#include "markov/solve/certificates/increments.hpp"
#include "markov/solve/linear/stationary.hpp"
#include "markov/solve/solve_equations.hpp"
#include "markov/solve/solver.hpp"
#include "markov/solve/transient/transient.hpp"

namespace dist::markov {
namespace {

// What one rank, or all, know of a closed class.
struct ClosedClass {
  Index name;
  Bounds gain;
  std::int64_t states = 0;
  Index anchor = 0;  // its likeliest state, to which returns are short
  double anchor_share = -1;
};
using Classes = std::map<Index, ClosedClass>;

void merge_into(Classes& classes, const ClosedClass& more) {
  const auto [entry, is_new] = classes.try_emplace(more.name, more);
  if (is_new) return;
  ClosedClass& known = entry->second;
  known.gain = hull(known.gain, more.gain);
  known.states += more.states;
  if (more.anchor_share > known.anchor_share)
    std::tie(known.anchor, known.anchor_share) = std::pair{more.anchor, more.anchor_share};
}

// Collective.
Classes on_all_ranks(Comm& comm, const Classes& mine) {
  std::vector<ClosedClass> list;
  list.reserve(mine.size());
  for (const auto& [name, entry] : mine) list.push_back(entry);
  Classes all;
  for (const ClosedClass& entry : allgather_joined(comm, list)) merge_into(all, entry);
  return all;
}

Bounds intersection(Bounds a, Bounds b) {
  return {std::max(a.low, b.low), std::min(a.high, b.high)};
}

class LongRun {
 public:
  LongRun(const Equations& equations, const std::optional<Rates>& rates, SolverContext& context)
      : equations_(equations),
        rates_(rates),
        graph_(equations.graph),
        comm_(graph_.comm()),
        context_(context),
        class_of_(closed_classes(graph_)),
        numbers_(graph_.slots.count) {}

  void run() {
    // At first a gain is only known to lie among its class's rewards.
    std::map<Index, std::vector<Index>> members;
    for (const Index state : graph_.all_states()) {
      if (class_of_[state] == EndComponents::none) continue;
      merge_into(classes_, {class_of_[state], equations_.reward_bounds(state), 1});
      members[class_of_[state]].push_back(state);
    }
    classes_ = on_all_ranks(comm_, classes_);

    std::vector<Index> left;
    for (auto& [name, entry] : classes_) {
      if (entry.gain.width() == 0 || equations_.objective.graph_only) continue;
      const std::vector<Index>& states = members[name];
      if (entry.states > context_.thresholds.small_states && prove_alone(states, entry.gain)) {
        context_.has_used_margin = true;
        continue;
      }
      left.insert(left.end(), states.begin(), states.end());
    }
    if (graph_.group().any(!left.empty())) prove_by_returns(left);

    for (const Index state : graph_.all_states()) {
      const bool absorbs =
          std::ranges::all_of(graph_.successors(state), [&](Index next) { return next == state; });
      equations_.values[state] = class_of_[state] != EndComponents::none
                                     ? classes_.at(class_of_[state]).gain
                                 : absorbs ? equations_.reward_bounds(state)
                                           : open_value;
    }
    solve_equations({graph_, equations_.objective, equations_.values}, context_);
  }

 private:
  // Collective. Some closed classes by themselves, with their rewards as payoffs. With a uniform
  // rate, they are uniformised.
  Model chain_of(std::span<const Index> states, double uniform_rate = 0) {
    const Blocks blocks(comm_, std::ssize(states));
    const Index first = blocks.first(comm_.rank());
    for (Index number = first; const Index state : states) numbers_[state] = number++;
    graph_.layout->publish(states, std::span{numbers_});
    return agree(comm_, [&] {
      ModelSize size{std::ssize(states), std::ssize(states)};
      for (const Index state : states) size.transitions += graph_.transitions_of(state).size();
      ModelBuilder builder(blocks.first(comm_.size()), first, size,
                           {.normalize = true, .uniform_rate = uniform_rate});
      for (const Index state : states) {
        graph_.group().spend(4);
        const double speed = uniform_rate > 0 ? rates_->exit[state] : 1;
        for (const Index k : graph_.transitions_of(state))
          builder.add_transition(numbers_[graph_.next_slot[k]], speed * graph_.probability[k]);
        builder.end_row(0, equations_.reward(state));
        builder.end_state();
      }
      return std::move(builder).finish();
    });
  }

  // Collective. Narrows the gain of one class, and returns whether that is enough.
  bool prove_alone(std::span<const Index> states, Bounds& gain) {
    constexpr double few_sweeps = 32, many_sweeps = 1024;
    return prove_by_increments(states, gain, few_sweeps) || prove_by_bias(states, gain) ||
           prove_by_increments(states, gain, many_sweeps);
  }

  bool prove_by_increments(std::span<const Index> states, Bounds& gain, double most_sweeps) {
    const auto of_visit = [&](Index state) {
      const double time = rates_ ? 1 / rates_->exit[state] : 1;
      return Increments::Sums{time * pair_of(equations_.reward_bounds(state)), Pair{time, time}};
    };
    for (Increments increments(graph_, states, of_visit, context_);; increments.sweep()) {
      gain = intersection(gain, increments.quotient());
      if (gain.width() <= context_.accuracy() * gain.low) return true;
      if (!increments.may_reach(context_.accuracy(), most_sweeps)) return false;
    }
  }

  bool prove_by_bias(std::span<const Index> states, Bounds& gain) {
    constexpr std::int64_t most_iterations = 1000;
    const double wanted = context_.accuracy();
    double fastest = 0;
    for (const Index state : states) fastest = std::max(fastest, rates_ ? rates_->exit[state] : 0);
    const double uniform_rate = rates_ ? uniform_rate_above(graph_.group().max(fastest)) : 0;
    const Solution solution =
        solve(comm_, chain_of(states, uniform_rate), {.criterion = Criterion::average},
              {.method = Method::policy_iteration,
               .tolerance = wanted / 2,
               .max_iterations = std::min(context_.max_sweeps, most_iterations),
               .thresholds = context_.thresholds},
              {.poll = [&] { return graph_.group().poll_here(); }});
    if (solution.stop == Stop::interrupted) throw AgreedStop();
    context_.sweeps += comm_.rank() == 0 ? solution.iterations : 0;
    if (solution.table.stages == 0) return false;

    // The solver's own bound speaks of its copy of the chain, and this one of the true numbers.
    bias_.resize(graph_.slots.count);
    for (std::size_t k = 0; k < states.size(); ++k) bias_[states[k]] = solution.table.values[k];
    graph_.layout->publish(states, std::span{bias_});
    Interval range;
    for (const Index state : states) {
      const Bounds reward = equations_.reward_bounds(state);
      double drift = 0, error = context_.rounding * reward.high + underflow;
      const double speed = rates_ ? rates_->exit[state] / uniform_rate : 1;
      for (const Index k : graph_.transitions_of(state)) {
        const double rise = speed * (bias_[graph_.next_slot[k]] - bias_[state]);
        drift += graph_.probability[k] * rise;
        error += (context_.rounding * graph_.probability[k] + 2 * least_weight) * std::abs(rise);
      }
      range = hull(range, std::isfinite(drift)
                              ? Interval{reward.low + drift - error, reward.high + drift + error}
                              : Interval{-infinity, infinity});
    }
    range = graph_.group().hull(range);
    gain = intersection(gain, {range.low, range.high});
    return gain.width() <= wanted * gain.low;
  }

  // Collective. The classes of these states, each with its anchor.
  Classes with_anchors(std::span<const Index> states) {
    const Subdomain chain(graph_.group(), chain_of(states));
    const std::vector<double> shares =
        linear::stationary(chain, std::vector<double>(states.size(), 1),
                           std::vector(states.size(), 1.0 / chain.total_states),
                           context_.thresholds.linear, 0)
            .probabilities;
    Classes found;
    for (std::size_t k = 0; k < states.size(); ++k) {
      const Index name = class_of_[states[k]];
      merge_into(found,
                 {name, classes_.at(name).gain, 1, graph_.first_state + states[k], shares[k]});
    }
    return on_all_ranks(comm_, found);
  }

  // Collective. For all classes of these states at once.
  void prove_by_returns(std::span<const Index> states) {
    Classes anchored_here = with_anchors(states);
    std::erase_if(anchored_here,
                  [&](const auto& entry) { return !graph_.range().contains(entry.second.anchor); });
    const auto of_a_return = [&](std::span<const double> rewards, double uniform_reward) {
      Equations until{graph_, {.staying = infinity}, equations_.values, rewards, uniform_reward};
      const std::vector<double> by_jump =
          rates_ ? rewards_until_jump(until, *rates_) : std::vector<double>();
      if (rates_) until.rewards = by_jump;
      std::ranges::fill(until.values, exactly(0));
      for (const Index state : states) until.values[state] = open_value;
      std::vector<std::uint8_t> is_held(graph_.states(), 1);
      for (const auto& [name, entry] : anchored_here) {
        until.values[entry.anchor - graph_.first_state] = exactly(0);
        is_held[entry.anchor - graph_.first_state] = 0;
      }
      solve_equations(until, context_);
      take_steps(until, is_held, 1, context_);
      std::map<Index, Bounds> sums;
      for (const auto& [name, entry] : anchored_here)
        sums[name] = until.values[entry.anchor - graph_.first_state];
      return sums;
    };
    const auto rewards = of_a_return(equations_.rewards, equations_.uniform_reward),
               lengths = of_a_return({}, 1);
    for (auto& [name, entry] : anchored_here) {
      const Bounds reward = rewards.at(name), length = lengths.at(name);
      const Pair ratio{reward.low / length.high, reward.high / length.low};
      entry.gain = intersection(entry.gain, bounds_of(widened(ratio, context_.rounding)));
    }
    for (const auto& [name, entry] : on_all_ranks(comm_, anchored_here))
      classes_.at(name).gain = entry.gain;
  }

  const Equations& equations_;
  const std::optional<Rates>& rates_;
  const Block& graph_;  // a chain, so each state's row has its number
  Comm& comm_;
  SolverContext& context_;
  std::vector<Index> class_of_;
  Classes classes_;
  Buffer<Index> numbers_;  // for each slot
  Buffer<double> bias_;    // likewise
};

}  // namespace

void solve_long_run(const Equations& equations, const std::optional<Rates>& rates,
                    SolverContext& context) {
  LongRun(equations, rates, context).run();
}

}  // namespace dist::markov
