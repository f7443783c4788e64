#include "markov/solve/iterate.hpp"

#include <Eigen/Core>

namespace dist::markov {
namespace {

using Values = Eigen::Map<Eigen::ArrayXd>;

struct Survey {
  Interval values;
  double least_move = 0;
  double sum = 0;
};

// Also makes `before` a copy of `now`. Two lanes, as g++ does not vectorise a minimum by itself.
Survey survey_of(std::span<const double> now, std::span<double> before) {
  Pair low{infinity, infinity}, high = -low, least_move = low, sum{0, 0};
  const auto include = [&](std::size_t first, std::size_t second) {
    const Pair value{now[first], now[second]}, move = value - Pair{before[first], before[second]};
    low = value < low ? value : low;
    high = value > high ? value : high;
    least_move = move < least_move ? move : least_move;
    before[first] = value[0];
    before[second] = value[1];
    return value;
  };
  for (std::size_t at = 0; at + 1 < now.size(); at += 2) sum += include(at, at + 1);
  if (now.size() % 2 == 1) sum[0] += include(now.size() - 1, now.size() - 1)[0];
  return {hull(Interval{low[0], high[0]}, {low[1], high[1]}),
          std::min(least_move[0], least_move[1]), sum[0] + sum[1]};
}

}  // namespace

Iterate::Iterate(const Block& block, const Equation& equation, const Thresholds& thresholds)
    : block_(block),
      equation_(equation),
      relative_rounding_(group().max(markov::relative_rounding(block))),
      bellman_(block, equation.discount,
               block.slots.count > thresholds.cached_values && block.implicit == nullptr &&
                   is_scattered(block, thresholds.scattered_distance)),
      slots_(block.slots.count),
      last_read_(block.states(), 0.0) {
  std::ranges::fill(values(), 0.0);
}

Interval Iterate::least_costs() {
  if (!least_costs_) {
    Interval least;
    for (const Index state : block().all_states()) least.include(block().least_cost(state));
    least_costs_ = measure(least);
  }
  return *least_costs_;
}

std::vector<Index> Iterate::actions() const {
  std::vector<Index> actions(policy().size());
  std::ranges::transform(policy(), actions.begin(),
                         [&](Index row) { return block().action_of(row); });
  return actions;
}

Residual Iterate::back_up() {
  const auto phase = group().comm().phase(Profile::Phase::sweep);
  Survey survey = group().combine(survey_of(values(), last_read_), [](Survey a, Survey b) {
    return Survey{hull(a.values, b.values), std::min(a.least_move, b.least_move), a.sum + b.sum};
  });
  if (equation_.may_stop) survey.least_move = std::min(survey.least_move, 0.0);

  const double largest = survey.values.magnitude();
  const double margin = 4 * relative_rounding_ * largest;
  const double least = equation_.may_stop ? std::min(survey.values.low, 0.0) : survey.values.low;
  const Bellman::Floors floors{
      .expected = equation_.discount * least - margin,
      .rise = equation_.discount * survey.least_move - margin - 4 * last_rounding_};
  Bellman::Outcome own;
  if (equation_.temperature > 0) {
    block_.layout->share(slots_);
    own = bellman_.back_up_logit(slots_, equation_.temperature);
  } else if (is_precise_ || (largest == 0 && block_.implicit == nullptr)) {
    block_.layout->share(slots_);
    own = is_precise_ ? bellman_.back_up_differences(slots_, extra_cost_)
                      : bellman_.back_up_zeros(extra_cost_);
  } else {
    block_.share_and_work(slots_, [&](Indices states) {
      own = joined(own, bellman_.back_up(states, slots_, floors, extra_cost_));
    });
  }
  const Bellman::Outcome all =
      group().combine(own, [](const auto& a, const auto& b) { return joined(a, b); });

  last_rounding_ =
      relative_rounding_ * (std::max(largest, all.backed_up.magnitude()) + std::abs(extra_cost_));
  Residual residual{.change = all.change,
                    .backed_up = all.backed_up,
                    .rounding = is_precise_ ? all.rounding : last_rounding_,
                    .resolution = last_rounding_,
                    .value_sum = survey.sum,
                    .switched = all.switched_states / block().total_states};
  if (equation_.may_stop) residual.change.include(0);
  if (largest == 0 && extra_cost_ == 0 && equation_.temperature == 0)
    least_costs_ = residual.change;
  return residual;
}

void Iterate::update_policy() {
  Interval moved;
  double largest = 0;
  for (const Index state : block().all_states()) {
    moved.include(values()[state] - last_read_[state]);
    largest = std::max(largest, std::abs(values()[state]));
  }
  block_.layout->share(slots_);
  const double margin = 4 * (last_rounding_ + relative_rounding_ * group().max(largest));
  bellman_.update_policy(
      slots_, equation_.discount * measure(moved).width() + margin + std::abs(extra_cost_));
}

void Iterate::back_up_locally() {
  bellman_.back_up(block().all_states(), slots_, {}, extra_cost_);
  last_rounding_ = infinity;
}

bool Iterate::use_precise_backups() {
  // A discount is itself rounded, which costs as much as the plain backup's rounding does.
  return equation_.discount == 1 && std::isfinite(last_rounding_) &&
         !std::exchange(is_precise_, true);
}

void Iterate::advance(double step, double shift) {
  Values now(values().data(), std::ssize(values()));
  using Constants = Eigen::Map<const Eigen::ArrayXd>;
  if (step == 1) {
    now = Constants(backed_up().data(), now.size()) + shift;
  } else if (step == 0) {
    now += shift;
  } else {
    now += step * Constants(change().data(), now.size()) + shift;
  }
}

Interval Iterate::measure(Interval mine) {
  if (equation_.may_stop) mine.include(0);
  return group().hull(mine);
}

}  // namespace dist::markov
