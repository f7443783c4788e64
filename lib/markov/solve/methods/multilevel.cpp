#include <cmath>

#include "markov/graph/backward_search.hpp"
#include "markov/solve/linear/solver.hpp"
#include "markov/solve/methods/evaluator.hpp"

namespace dist::markov {
namespace {

class Multilevel final : public Evaluator {
 public:
  Multilevel(Iterate& iterate, const linear::Thresholds& thresholds)
      : iterate_(iterate),
        solver_(
            iterate.group(), thresholds,
            iterate.block().implicit != nullptr ? linear::Pattern()
                                                : [this] { return pattern_of_all_policies(); }),
        b_(iterate.values().size()),
        x_(b_.size()),
        moved_(b_.size(), 0.0) {}

  Outcome evaluate(const Plan& plan) override {
    const Equation& equation = iterate_.equation();
    const double discount = std::min(equation.discount, 1 - plan.leak);
    if (discount != discount_) std::ranges::fill(moved_, 0.0);
    const bool is_new = discount != discount_ || !std::ranges::equal(policy_, iterate_.policy());
    if (iterate_.group().any(is_new)) {
      discount_ = discount;
      policy_.assign(iterate_.policy().begin(), iterate_.policy().end());
      solver_.set_system(policy_system());
    }

    const double lost = equation.discount - discount;
    const bool is_fresh = set_right_side(plan, lost) < settled_share;
    if (is_fresh) {
      std::ranges::fill(moved_, 0.0);
      set_right_side(plan, lost);
    }
    const double tolerance = plan.tolerance / plan.width;
    const auto [width, steps] =
        solver_.solve(b_, x_, {tolerance, !equation.may_stop, plan.most_steps});

    Interval range;
    double sum = 0;
    for (const double entry : x_) {
      range.include(entry);
      sum += entry;
    }
    range = iterate_.measure(range);
    const double mean = iterate_.group().sum(sum) / iterate_.block().total_states;
    if (!(width < 1) || !std::isfinite(mean * plan.width)) return {};
    // The constant that carries the gain is large, and would cost the values their last digits.
    const double constant = equation.has_gain ? mean : 0;
    const std::span<double> values = iterate_.values();
    for (std::size_t i = 0; i < x_.size(); ++i) {
      values[i] += plan.width * (x_[i] - constant);
      moved_[i] += plan.width * (x_[i] - constant);
    }
    return {true, width <= tolerance, is_fresh ? lost * range.width() : 0,
            plan.centre + (1 - discount) * mean * plan.width, !solver_.is_direct()};
  }

 private:
  // The leak pulls the values towards those from which a step starts. After a policy that never
  // ends, or has several cycles, they are about 1 / leak, and that pull would change the problem
  // at each step, so that policies can alternate for ever. So the pull stays towards the same
  // values until most of the residual is its doing (Rockafellar's proximal point method, 1976).
  static constexpr double settled_share = 0.5;

  // Collective. Returns its width, as a share of the residual's.
  double set_right_side(const Plan& plan, double lost) {
    const std::span<const double> change = iterate_.change();
    const double scale = 1 / plan.width;  // keeps the squares of any model's residuals in range
    Interval range;
    for (std::size_t i = 0; i < b_.size(); ++i) {
      b_[i] = (change[i] - plan.centre - lost * moved_[i]) * scale;
      range.include(b_[i]);
    }
    return lost > 0 ? iterate_.measure(range).width() : 1;
  }

  linear::System policy_system() const {
    const Block& block = iterate_.block();
    // The leak only adds to the diagonal, so that the greedy policy is also that of the leaky
    // problem.
    const double own_discount = iterate_.equation().discount;
    std::size_t entries = 0;
    if (block.implicit == nullptr) {
      for (const Index row : policy_) entries += block.transitions_of(row).size();
    }
    linear::System system;
    system.reserve(block.states(), entries);
    for (const Index state : block.all_states()) {
      block.for_each_transition(policy_[state], [&](Index slot, double chance) {
        if (slot != block.slot_of(state)) system.add(block.state_at(slot), own_discount * chance);
      });
      system.end_row(block.stops(policy_[state]) ? 1 + (own_discount - discount_) : 1 - discount_);
    }
    return system;
  }

  linear::System pattern_of_all_policies() const {
    linear::System pattern;
    const auto steps = distinct_transitions(iterate_.block());
    auto step = steps.begin();
    for (const Index state : iterate_.block().all_states()) {
      for (; step != steps.end() && step->from.state == state; ++step) {
        pattern.column.push_back(iterate_.block().state_at(step->next_slot));
      }
      pattern.end_row(0);
    }
    return pattern;
  }

  Iterate& iterate_;
  linear::Solver solver_;
  double discount_ = -1;
  Scratch<Index> policy_;  // whose system the solver has
  Scratch<double> b_, x_;
  Scratch<double> moved_;  // the values, less those that the leak pulls towards
};

}  // namespace

std::unique_ptr<Evaluator> make_multilevel(Iterate& iterate, const linear::Thresholds& thresholds) {
  return std::make_unique<Multilevel>(iterate, thresholds);
}

}  // namespace dist::markov
