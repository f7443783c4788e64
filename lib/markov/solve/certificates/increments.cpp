#include "markov/solve/certificates/increments.hpp"

#include <ranges>

namespace dist::markov {

Increments::Increments(const Block& chain, std::span<const Index> states,
                       const std::function<Sums(Index)>& of_visit, SolverContext& context)
    : chain_(chain),
      states_(states),
      context_(context),
      work_(static_cast<std::int64_t>(chain.group().max(chain.transitions()))),
      sums_(chain.slots.count, {exactly(0), exactly(0)}),
      stays_(chain.states()) {
  const auto phase = chain.comm().phase(Profile::Phase::sweep);
  for (const Index state : states) {
    double leaving = 0;
    bool has_loop = false;
    for (const Index k : chain.transitions_of(state)) {
      has_loop |= chain.next_slot[k] == state;
      leaving += chain.next_slot[k] == state ? 0 : chain.probability[k];
    }
    stays_[state] = has_loop ? 1 / leaving : 1;
  }
  pass(states_, of_visit);
  pass(std::views::reverse(states_), of_visit);
  measure();
}

void Increments::sweep() {
  const auto phase = chain_.comm().phase(Profile::Phase::sweep);
  const auto nothing = [](Index) { return Sums{}; };
  pass(states_, nothing);
  pass(std::views::reverse(states_), nothing);
  measure();
}

template <class Order, class Source>
void Increments::pass(const Order& order, const Source& source) {
  const Block chain = chain_;  // a private copy stays in registers across the stores
  std::array<Bounds, 2>* sums = sums_.data();
  const double rounding = context_.rounding;
  for (const Index state : order) {
    Sums sum = source(state);
    sums[state] = {exactly(0), exactly(0)};
    for (Index k = chain.first_transition[state]; k < chain.first_transition[state + 1]; ++k) {
      sum.numerator += chain.probability[k] * pair_of(sums[chain.next_slot[k]][0]);
      sum.denominator += chain.probability[k] * pair_of(sums[chain.next_slot[k]][1]);
    }
    const auto outwards = [&](Pair value) {
      // Many processors are very slow on subnormal numbers.
      constexpr Pair floor{0, 1e30 * underflow};
      return bounds_of(greater(widened(value, rounding), floor) * stays_[state]);
    };
    sums[state] = {outwards(sum.numerator), outwards(sum.denominator)};
  }
  chain.layout->share(sums_);
  ++context_.sweeps;
  chain.group().allow_stop(work_);
}

void Increments::measure() {
  Interval range;
  for (const Index state : states_) {
    const auto [numerator, denominator] = at(state);
    const Pair quotient = numerator / Pair{denominator[1], denominator[0]};
    range = hull(range, std::isfinite(quotient[0] + quotient[1] + denominator[1])
                            ? Interval{quotient[0], quotient[1]}
                            : Interval{0, infinity});
  }
  range = chain_.group().hull(range);
  quotient_ = bounds_of(greater(widened(Pair{range.low, range.high}, 0x1p-51), Pair{0, 0}));
  spreads_.push_back(std::log(quotient_.high / quotient_.low));
}

bool Increments::may_reach(double accuracy, double most_sweeps) const {
  const std::size_t done = spreads_.size(), span = 1 + done / 4;
  const auto left = most_sweeps - static_cast<double>(done);
  if (static_cast<double>(done) <= 1 + most_sweeps / 32) return true;
  const double gain =
      std::log(spreads_[done - 1 - span] / spreads_.back()) / static_cast<double>(span);
  return left > 0 &&
         (spreads_.back() <= accuracy || gain * left >= std::log(spreads_.back() / accuracy));
}

}  // namespace dist::markov
