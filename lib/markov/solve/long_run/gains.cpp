// A class is solved by one rank if it lies there or is small, and otherwise by all. Elimination
// comes first where it is cheap, then the average criterion, and then, for a rare event, what never
// subtracts: returns in a chain, and elimination at a higher cost where there are choices.

#include "markov/solve/long_run/gains.hpp"

#include <fmt/core.h>

#include "base/units.hpp"
#include "markov/solve/long_run/chain_gains.hpp"
#include "markov/solve/long_run/class_policies.hpp"
#include "markov/solve/long_run/gathered_classes.hpp"

namespace dist::markov {
namespace {

class GainSearch {
 public:
  GainSearch(const LongRun& question, const Classes& classes, SolverContext& context)
      : question_(question),
        equations_(question.equations),
        graph_(equations_.graph),
        comm_(graph_.comm()),
        classes_(classes),
        context_(context),
        policies_(graph_.group().alone(), question, context.rounding),
        gains_(classes.all().size(), {infinity, -infinity}),
        policy_(graph_.states()),
        number_(graph_.slots.count) {}

  ClassGains run() && {
    start_from_rewards();
    if (question_.biases != nullptr) start_biases();
    const bool is_signed =
        graph_.group().any(std::ranges::any_of(gains_, [](Bounds gain) { return gain.low < 0; }));
    const Objective& objective = equations_.objective;
    if (!classes_.is_chain() && !is_signed && (!objective.maximize || objective.is_probability))
      find_ideal_classes(objective.maximize ? 1 : 0);
    // The proofs that only a chain has need no bias, and so give none.
    const bool is_plain_chain = classes_.is_chain() && !is_signed && question_.biases == nullptr;
    if (!objective.graph_only) is_plain_chain ? solve_chain() : solve_any();
    return {std::move(gains_), std::move(policy_)};
  }

 private:
  static constexpr std::int64_t last_budget = 1 << 28, first_iterations = 1000;

  // At first a gain is only known to lie among its class's rewards, under any policy.
  void start_from_rewards() {
    for (const Index state : graph_.all_states()) {
      for (Index row = graph_.first_row[state + 1]; row-- > graph_.first_row[state];) {
        if (!classes_.has_row(state, row)) continue;
        Bounds& gain = gains_[classes_.of(state)];
        gain = hull(gain, equations_.reward_bounds(row));
        policy_[state] = row;
      }
    }
    classes_.combine(gains_, [](Bounds a, Bounds b) { return hull(a, b); });
  }

  void start_biases() const {
    *question_.biases = {std::vector<double>(graph_.states()), std::vector<bool>(graph_.rows())};
    for (const Index state : graph_.all_states()) {
      for (const Index row : graph_.rows_of(state))
        question_.biases->stays[row] =
            classes_.has_row(state, row) || graph_.is_self_loop(state, row);
    }
  }

  // No reward is better than `ideal`, so it is the gain exactly if a policy can keep to such rows.
  void find_ideal_classes(double ideal) {
    const auto may_be_ideal = [&](Bounds gain) {
      return gain.width() > 0 && (gain.low == ideal || gain.high == ideal);
    };
    if (!graph_.group().any(std::ranges::any_of(gains_, may_be_ideal))) return;
    const auto phase = comm_.phase(Profile::Phase::graph);
    const BackwardSearch search(
        graph_, [&](Index state, Index row) { return classes_.has_row(state, row); });
    const Attractor failing = search.attractor(Attractor::Rows::all, [&](Index state, Index row) {
      return !classes_.has_row(state, row) || equations_.reward_bounds(row) != exactly(ideal);
    });
    const Attractor ways = search.attractor(Attractor::Rows::some, [&](Index state, Index row) {
      return failing.is_found[state] == 0 && failing.is_hit[row] == 0;
    });
    for (const Index state : ways.order) {
      policy_[state] = ways.last_row[state];
      gains_[classes_.of(state)] = exactly(ideal);
    }
  }

  void solve_chain() {
    // Returns give about as many digits, so nothing is lost by trying a shorter way.
    const double sharp = std::min(context_.accuracy(), 1e-12);
    constexpr double few_sweeps = 32, many_sweeps = 1024;
    const auto is_large = [&](Index k) {
      return classes_.size(k) > context_.thresholds.small_states;
    };
    together(is_large, [&](std::span<const Index> states, Gain& gain) {
      if (narrow_by_increments(question_, states, few_sweeps, context_, gain.bounds)) return;
      narrow_shared(states, gain);
      if (!is_accurate(gain.bounds))
        narrow_by_increments(question_, states, many_sweeps, context_, gain.bounds);
    });
    const auto is_left = [&](Index k) {
      return !question_.is_within(gains_[k], is_large(k) ? context_.accuracy() : sharp);
    };
    apart([&](Index k) { return !is_large(k) && is_left(k); },
          [&](Gain& gain) { policies_.narrow(model_, sharp, first_budget(), gain); });
    std::vector<Index> left;
    for (const Index k : classes_.all()) {
      if (is_left(k)) std::ranges::copy(classes_.members(k), std::back_inserter(left));
    }
    if (graph_.group().any(!left.empty()))
      narrow_by_returns(question_, classes_, left, context_, gains_);
  }

  void solve_any() {
    // Elimination is all but sure to finish up to the first size, and no copy is worth it beyond
    // the second.
    constexpr Index always_eliminated = 128, most_eliminated = 1 << 21;
    const auto is_left = [&](Index k) { return !is_accurate(gains_[k]); };
    context_.has_used_margin |= std::ranges::any_of(gains_, &Bounds::width);
    solve_as_average(is_left);
    apart([&](Index k) { return is_left(k) && classes_.size(k) <= most_eliminated; },
          [&](Gain& gain) { policies_.narrow(model_, context_.accuracy(), last_budget, gain); });
    if (graph_.group().any(is_capped_) && most_iterations_ < context_.max_sweeps) {
      most_iterations_ = context_.max_sweeps;
      is_capped_ = false;
      solve_as_average([&](Index k) { return is_left(k) && classes_.size(k) > always_eliminated; });
    }
    const bool is_open =
        !std::ranges::all_of(gains_, [&](Bounds gain) { return is_accurate(gain); });
    if (!graph_.group().any(is_capped_ && is_open)) return;
    throw AgreedError(Error(
        ExitStatus::not_converged, "",
        fmt::format("stopped at the cap of {}: the gain of an end component is not proven yet",
                    counted(context_.max_sweeps, "iteration")),
        "raise --max-iterations, or loosen --tolerance"));
  }

  // A small class first tries elimination.
  void solve_as_average(const std::function<bool(Index)>& is_chosen) {
    const Thresholds& thresholds = context_.thresholds;
    const auto is_shared = [&](Index k) {
      return !classes_.is_whole(k) && classes_.size(k) > thresholds.most_states_gathered;
    };
    together([&](Index k) { return is_shared(k) && is_chosen(k); },
             [&](std::span<const Index> states, Gain& gain) { narrow_shared(states, gain); });
    apart([&](Index k) { return !is_shared(k) && is_chosen(k); },
          [&](Gain& gain) {
            if (model_.rows.states() <= thresholds.small_states &&
                policies_.narrow(model_, context_.accuracy(), first_budget(), gain))
              return;
            is_capped_ |= narrow_as_average(graph_.group().alone(), std::exchange(model_, {}),
                                            question_, most_iterations_, context_, gain);
          });
  }

  bool is_accurate(Bounds gain) const { return question_.is_within(gain, context_.accuracy()); }

  // About what it takes to set up the average criterion, and to sweep a few times.
  std::int64_t first_budget() const {
    return (1 << 16) + std::int64_t{256} * model_.rows.transitions();
  }

  void narrow_shared(std::span<const Index> states, Gain& gain) {
    is_capped_ |=
        narrow_as_average(graph_.group(), shared_class_model(question_, classes_, states, number_),
                          question_, most_iterations_, context_, gain);
  }

  void adopt(Index state, Index row, double bias) {
    policy_[state] = row;
    if (question_.biases != nullptr) question_.biases->bias[state] = bias;
  }
  void adopt(std::span<const Index> states, const Gain& gain) {
    for (std::size_t k = 0; k < gain.actions.size(); ++k)
      adopt(states[k], gain.actions[k], gain.bias[k]);
  }

  // Collective. All ranks call narrow(states, gain) for one class after another.
  void together(const std::function<bool(Index)>& is_chosen,
                const std::function<void(std::span<const Index>, Gain&)>& narrow) {
    struct Chosen {
      Index leader;
      Bounds gain;
    };
    std::vector<Chosen> mine;
    for (const Index k : classes_.all()) {
      if (graph_.range().contains(classes_.leader(k)) && gains_[k].width() > 0 && is_chosen(k))
        mine.push_back({classes_.leader(k), gains_[k]});
    }
    for (const Chosen& chosen : allgather_joined(comm_, mine)) {
      const Index k = classes_.led_by(chosen.leader);
      const auto states = k != Classes::none ? classes_.members(k) : std::span<const Index>();
      Gain gain{chosen.gain};
      narrow(states, gain);
      context_.has_used_margin = true;
      adopt(states, gain);
      if (k != Classes::none) gains_[k] = gain.bounds;
    }
  }

  // Collective. The rank of each class's leader puts it into `model_`, and calls narrow(gain).
  void apart(const std::function<bool(Index)>& is_chosen,
             const std::function<void(Gain&)>& narrow) {
    std::vector<Index> whole, spanning;
    for (const Index k : classes_.all()) {
      if (is_chosen(k)) (classes_.is_whole(k) ? whole : spanning).push_back(k);
    }
    const auto phase = comm_.phase(Profile::Phase::evaluate);
    agree(comm_, [&] {
      for (const Index k : whole) {
        for (Index next = 0; const Index state : classes_.members(k)) number_[state] = next++;
        model_.clear();
        model_.add(question_, classes_, classes_.members(k), number_);
        Gain gain{gains_[k]};
        narrow(gain);
        gains_[k] = gain.bounds;
        adopt(classes_.members(k), gain);
      }
    });
    if (graph_.group().any(!spanning.empty())) narrow_gathered(spanning, narrow);
  }

  void narrow_gathered(std::span<const Index> spanning, const std::function<void(Gain&)>& narrow) {
    const GatheredClasses gathered(question_, classes_, spanning);
    struct Choice {
      Index state, row;
      double bias;
    };
    std::vector<std::vector<Choice>> choices(comm_.size());
    agree(comm_, [&] {
      gathered.for_each(model_, [&](Index leader, std::span<const Index> states) {
        Bounds& known = gains_[classes_.led_by(leader)];
        Gain gain{known};
        narrow(gain);
        known = gain.bounds;
        for (std::size_t k = 0; k < gain.actions.size(); ++k)
          choices[graph_.layout->blocks().owner(states[k])].push_back(
              {states[k], gain.actions[k], gain.bias[k]});
      });
    });
    for (const auto [state, row, bias] : deliver(comm_, std::move(choices)))
      adopt(state - graph_.first_state, row, bias);
    classes_.combine(gains_, intersection);
  }

  const LongRun& question_;
  const Equations& equations_;
  const Block& graph_;
  Comm& comm_;
  const Classes& classes_;
  SolverContext& context_;
  ClassPolicies policies_;
  ClassModel model_;
  std::vector<Bounds> gains_;
  std::vector<Index> policy_;
  Buffer<Index> number_;  // for each slot
  std::int64_t most_iterations_ = std::min(context_.max_sweeps, first_iterations);
  bool is_capped_ = false;
};

}  // namespace

ClassGains find_class_gains(const LongRun& question, const Classes& classes,
                            SolverContext& context) {
  return GainSearch(question, classes, context).run();
}

}  // namespace dist::markov
