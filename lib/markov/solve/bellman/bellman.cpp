#include "markov/solve/bellman/bellman.hpp"

#include <array>
#include <cmath>
#include <numeric>
#include <vector>

#include "markov/solve/bellman/row_values.hpp"

namespace dist::markov {
namespace {

// In units of half an epsilon: n for the dot product, n for the row's sum, and a few for the
// discount, the cost, the subtraction of V and what the caller adds.
double rounding_of_row(Index length) { return (length + 6.0) * epsilon; }

// Collects the results of a backup, state by state.
class Results {
 public:
  Results(const double* own_values, double extra_cost, double* backed_up, double* change)
      : own_values_(own_values), extra_cost_(extra_cost), backed_up_(backed_up), change_(change) {}

  void add(Index state, double best, bool has_switched) {
    best += extra_cost_;
    const double difference = own_values_ != nullptr ? best - own_values_[state] : best;
    backed_up_[state] = best;
    change_[state] = difference;
    results_.include(best);
    changes_.include(difference);
    switched_ += static_cast<Index>(has_switched);
  }
  Bellman::Outcome outcome() const { return {changes_, results_, static_cast<double>(switched_)}; }

 private:
  const double* own_values_;
  double extra_cost_;
  double *backed_up_, *change_;
  Interval changes_, results_;
  Index switched_ = 0;
};

}  // namespace

Bellman::Bellman(const Block& block, double discount, bool prefetch_values)
    : block_(block),
      discount_(discount),
      prefetch_values_(prefetch_values),
      backed_up_(block.states()),
      change_(block.states()),
      policy_(block.states(), -1),
      runner_up_(block.states()),
      expected_(block.distribution.empty() ? 0 : block.distributions()) {
  if (block.implicit != nullptr) menus_.emplace(block, discount);
}

template <class Rows>
Bellman::Outcome Bellman::read_all(Indices states, const Rows& shared_rows,
                                   const double* own_values, double extra_cost) {
  const Rows rows = shared_rows;  // stays in registers across the stores
  const Index* first_row = block_.first_row.data();
  Index* policy = policy_.data();
  double* runner_up = runner_up_.data();
  Results results(own_values, extra_cost, backed_up_.data(), change_.data());
  for (const Index state : states) {
    const BestRow found = rows.best_of({first_row[state], first_row[state + 1]});
    results.add(state, found.best, std::exchange(policy[state], found.row) != found.row);
    runner_up[state] = found.second;
  }
  return results.outcome();
}

// Judges by a sample. A row that is picked out costs about twice as much as one read in order.
template <class Rows>
bool Bellman::can_skip_most(Indices states, const Rows& rows, Floors floors) const {
  if (states.size() == 0 || policy_[states.first] < 0) return false;
  const Index stride = states.size() / 128 * 2 + 9;
  std::int64_t all = 0, needed = 0;
  for (std::int64_t state = states.first; state < states.last; state += stride) {
    const Indices candidates = block_.rows_of(static_cast<Index>(state));
    const double kept = rows.value(policy_[state]);
    all += candidates.size();
    if (runner_up_[state] + floors.rise > kept) {
      ++needed;
      continue;
    }
    for (const Index row : candidates) {
      needed += !Rows::is_worth_screening || block_.cost[row] + floors.expected <= kept;
    }
  }
  return 2 * needed < all;
}

// A tile of states at a time, in passes that have hardly any branch to mispredict.
template <class Rows>
Bellman::Outcome Bellman::read_contenders(Indices states, const Rows& shared_rows,
                                          const double* own_values, Floors floors,
                                          double extra_cost) {
  constexpr Index tile = 512;
  static constexpr std::array unless_skipped{-infinity, infinity};
  const Rows rows = shared_rows;
  const Index* first_row = block_.first_row.data();
  const double* cost = block_.cost.data();
  Index* policy = policy_.data();
  double *best = backed_up_.data(), *runner_up = runner_up_.data();
  Results results(own_values, extra_cost, best, change_.data());
  std::array<Index, tile> old_policy, doubtful;
  std::vector<Index> listed_rows, listed_states;

  for (Index first = states.first, last = 0; first < states.last; first = last) {
    last = first + std::min(tile, states.last - first);
    std::size_t doubts = 0;
    for (Index state = first; state < last; ++state) {
      old_policy[state - first] = policy[state];
      best[state] = rows.value_of_listed(policy + state, states.last - state);
      runner_up[state] += floors.rise;
      doubtful[doubts] = state;
      doubts += static_cast<std::size_t>(!(runner_up[state] > best[state]));
    }

    std::int64_t count = 0;
    for (const Index state : std::span{doubtful}.first(doubts)) {
      const Indices candidates{first_row[state], first_row[state + 1]};
      if constexpr (Rows::is_worth_screening) {
        if (count + candidates.size() > std::ssize(listed_rows)) {
          listed_rows.resize(2 * (count + candidates.size()));
          listed_states.resize(listed_rows.size());
        }
        const double to_beat = best[state];
        double least_skipped = infinity;
        for (const Index row : candidates) {
          const double floor = cost[row] + floors.expected;
          const bool may_win = floor <= to_beat;
          listed_rows[count] = row;
          listed_states[count] = state;
          count += static_cast<int>(may_win) & static_cast<int>(row != policy[state]);
          least_skipped = std::min(least_skipped, std::max(floor, unless_skipped[may_win]));
        }
        runner_up[state] = least_skipped;
      } else {
        const BestRow found = rows.best_of(candidates);
        best[state] = found.best;
        runner_up[state] = found.second;
        policy[state] = found.row;
      }
    }
    for (std::int64_t i = 0; i < count; ++i) {
      const Index row = listed_rows[i], state = listed_states[i];
      const double value = rows.value_of_listed(&listed_rows[i], count - i), so_far = best[state];
      const Index earlier = value == so_far ? std::min(row, policy[state]) : policy[state];
      policy[state] = earlier + ((row - earlier) & -static_cast<Index>(value < so_far));
      runner_up[state] = std::min(runner_up[state], std::max(so_far, value));
      best[state] = std::min(so_far, value);
    }

    for (Index state = first; state < last; ++state) {
      results.add(state, best[state], policy[state] != old_policy[state - first]);
    }
  }
  return results.outcome();
}

template <class Use>
auto Bellman::with_rows(std::span<const double> values, const Use& use) {
  constexpr std::int64_t long_row = 6;
  const auto run = [&]<bool long_rows>() {
    const OwnRows<long_rows> rows{block_.first_transition.data(),
                                  block_.next_slot.data(),
                                  block_.probability.data(),
                                  block_.cost.data(),
                                  values.data(),
                                  discount_,
                                  block_.rows(),
                                  prefetch_values_};
    if (block_.distribution.empty()) return use(rows);
    for (Index d = 0; d < block_.distributions(); ++d) expected_[d] = discount_ * rows.expected(d);
    return use(SharedRows{block_.distribution.data(), block_.cost.data(), expected_.data()});
  };
  return block_.transitions() > long_row * block_.distributions()
             ? run.template operator()<true>()
             : run.template operator()<false>();
}

Bellman::Outcome Bellman::back_up(Indices states, std::span<const double> values, Floors floors,
                                  double extra_cost) {
  const double* own = values.data() + block_.slots.first_own;
  if (menus_) {
    const Index switched = menus_->find_best(values, backed_up_, policy_);
    Results results(own, extra_cost, backed_up_.data(), change_.data());
    for (const Index state : states) results.add(state, backed_up_[state], false);
    return joined(results.outcome(), {.switched_states = static_cast<double>(switched)});
  }
  return with_rows(values, [&](const auto& rows) {
    return can_skip_most(states, rows, floors)
               ? read_contenders(states, rows, own, floors, extra_cost)
               : read_all(states, rows, own, extra_cost);
  });
}

std::span<double> Bellman::q_values(std::span<const double> values) {
  by_row_.resize(block_.rows());
  if (menus_) {
    menus_->q_values(values, by_row_);
    return by_row_;
  }
  with_rows(values, [out = by_row_.data(), count = block_.rows()](const auto rows) {
    for (Index row = 0; row < count; ++row) out[row] = rows.value(row);
  });
  return by_row_;
}

Bellman::Outcome Bellman::back_up_logit(std::span<const double> values, double temperature) {
  const std::span<double> all = q_values(values);
  Results results(values.data() + block_.slots.first_own, 0, backed_up_.data(), change_.data());
  for (const Index state : block_.all_states()) {
    const std::span<double> own =
        all.subspan(block_.first_row[state], block_.rows_of(state).size());
    const double value = choose_by_logit(own, -temperature);
    const auto row = static_cast<Index>(&*std::ranges::max_element(own) - all.data());
    results.add(state, std::isnan(value) ? infinity : value,
                std::exchange(policy_[state], row) != row);
    runner_up_[state] = -infinity;
  }
  return results.outcome();
}

void Bellman::expect(std::span<const double> values, std::span<double> out) {
  if (menus_) return menus_->expect(values, by_row_, out);
  with_rows(values, [&](const auto rows) {
    for (const Index state : block_.all_states()) {
      double sum = 0;
      for (const Index row : block_.rows_of(state)) sum += by_row_[row] * rows.future(row);
      out[state] = sum;
    }
  });
}

void Bellman::update_policy(std::span<const double> values, double drift) {
  if (menus_) {
    menus_->find_best(values, runner_up_, policy_);
    return;
  }
  with_rows(values, [&](const auto& rows) {
    for (const Index state : block_.all_states()) {
      const double lead = std::exchange(runner_up_[state], -infinity) - backed_up_[state];
      if (!(lead > drift)) policy_[state] = rows.best_of(block_.rows_of(state)).row;
    }
  });
}

Bellman::Outcome Bellman::back_up_zeros(double extra_cost) {
  return read_all(block_.all_states(), CostsOnly{block_.cost.data()}, nullptr, extra_cost);
}

Bellman::Outcome Bellman::back_up_differences(std::span<const double> values, double extra_cost) {
  const double relative = rounding_of_row(block_.longest_row());
  Outcome outcome;
  for (const Index state : block_.all_states()) {
    const double own = values[block_.slot_of(state)];
    BestRow found{.row = block_.first_row[state]};
    double at_least = infinity, at_most = infinity;  // these two enclose the exact minimum
    for (const Index row : block_.rows_of(state)) {
      const double cost = block_.cost_of(state, row);
      if (cost == infinity) continue;
      double sum = block_.stops(row) ? -own : 0.0, size = std::abs(sum);
      block_.for_each_transition(row, [&](Index slot, double chance) {
        const double term = chance * (values[slot] - own);
        sum += term;
        size += std::abs(term);
      });
      const double change = cost + sum + extra_cost;
      const double error = relative * (size + std::abs(cost) + std::abs(extra_cost));
      found.consider(row, change);
      if (found.row == row) at_most = change + error;
      at_least = std::min(at_least, change - error);
    }
    outcome.switched_states += static_cast<double>(found.row != policy_[state]);
    policy_[state] = found.row;
    runner_up_[state] = -infinity;
    change_[state] = found.best;
    backed_up_[state] = own + found.best;
    outcome.change.include(found.best);
    outcome.backed_up.include(backed_up_[state]);
    outcome.rounding = std::max({outcome.rounding, at_most - found.best, found.best - at_least});
  }
  return outcome;
}

double choose_by_logit(std::span<double> q_values, double temperature) {
  // Measured from the best, no exponent is positive, however small the temperature.
  const double best = temperature > 0 ? std::ranges::max(q_values) : std::ranges::min(q_values);
  constexpr double least_exponent = -700;
  double sum = 0;
  for (double& q : q_values) {
    const double exponent = (q - best) / temperature;
    sum += q = q == best ? 1 : exponent < least_exponent ? 0 : std::exp(exponent);
  }
  for (double& share : q_values) share /= sum;
  return best + temperature * std::log(sum);
}

double relative_rounding(const Block& block) {
  return rounding_of_row(block.implicit != nullptr
                             ? block.implicit->menus->shock().longest_factored_row()
                             : block.longest_row());
}

bool is_scattered(const Block& block, Index distance) {
  const Index samples = std::min(64, block.states() - 1);
  const auto read_by = [&](Index state) {
    const Indices row = block.transitions_of(block.first_row[state]);
    return row.size() == 0 ? 0 : block.next_slot[std::midpoint(row.first, row.last)];
  };
  Index jumps = 0;
  for (Index i = 0; i < samples; ++i) {
    const Index state = i * (block.states() / (samples + 1));
    jumps += static_cast<Index>(std::abs(read_by(state + 1) - read_by(state)) > distance);
  }
  return jumps > 0 && 2 * jumps > samples;
}

}  // namespace dist::markov
