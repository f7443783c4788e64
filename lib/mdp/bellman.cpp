#include "mdp/bellman.hpp"

#include <cstdlib>
#include <numeric>

namespace dist::mdp {
namespace {

// While the values fit in a cache, asking for each one early costs more than it saves.
constexpr Index cached_values = 1 << 20;

// The best of a state's rows so far, and the runner-up's value.
struct Contest {
  double best = infinity;
  double second = infinity;
  Index row = 0;

  void enter(Index entrant, double value) {
    second = std::min(second, std::max(best, value));
    row = value < best ? entrant : row;
    best = std::min(best, value);
  }
};

// Raw pointers, which the compiler keeps in registers across the stores of a backup.
struct Rows {
  const Index* first_transition;
  const Index* next_state;
  const double* probability;
  const double* cost;
  const double* values;
  double discount;

  double value(Index row) const {
    double expected = 0;
    for (std::int64_t k = first_transition[row], end = first_transition[row + 1]; k < end; ++k) {
      expected += probability[k] * values[next_state[k]];
    }
    return cost[row] + discount * expected;
  }

  // Fewer instructions and a shorter chain of additions, for one more branch a row.
  double value_in_pairs(Index row) const {
    using Pair [[gnu::vector_size(16)]] = double;
    std::int64_t k = first_transition[row];
    const std::int64_t end = first_transition[row + 1];
    Pair expected{0, 0};
    for (; k + 1 < end; k += 2) {
      expected += Pair{probability[k], probability[k + 1]} *
                  Pair{values[next_state[k]], values[next_state[k + 1]]};
    }
    const double last = k < end ? probability[k] * values[next_state[k]] : 0.0;
    return cost[row] + discount * (expected[0] + expected[1] + last);
  }

  [[gnu::always_inline]] void prefetch(std::int64_t transition) const {
    __builtin_prefetch(probability + transition);
    __builtin_prefetch(probability + transition + 8);
    __builtin_prefetch(next_state + transition);
  }

  [[gnu::always_inline]] void prefetch_values(Index row) const {
    for (std::int64_t k = first_transition[row]; k < first_transition[row + 1]; ++k) {
      __builtin_prefetch(values + next_state[k]);
    }
  }
};

// Whether neighbouring states mostly read values that lie far apart.
bool is_scattered(const Model& model) {
  constexpr Index samples = 64, far = 1 << 16;
  const auto read_by = [&](Index state) {
    const Index row = model.first_row[state];
    if (model.is_empty(row)) return 0;
    return model
        .next_state[std::midpoint(model.first_transition[row], model.first_transition[row + 1])];
  };
  Index jumps = 0;
  for (Index i = 0; i < samples && model.states() > samples; ++i) {
    const Index state = i * (model.states() / (samples + 1));
    jumps += static_cast<Index>(std::abs(read_by(state + 1) - read_by(state)) > far);
  }
  return 2 * jumps > samples;
}

}  // namespace

Bellman::Bellman(const Model& model, Slots slots, double discount)
    : model_(model),
      slots_(slots),
      discount_(discount),
      backed_up_(model.states()),
      policy_(model.states(), -1),
      lead_(model.states(), 0.0) {}

Bellman::Outcome Bellman::back_up(std::span<const double> values, double drift, double surcharge) {
  // Scattered reads of the values keep the processor from running ahead on the rows by itself.
  constexpr Index states_ahead = 12, rows_ahead = 6;
  constexpr std::int64_t transitions_ahead = 256;
  const Rows rows{model_.first_transition.data(),
                  model_.next_state.data(),
                  model_.probability.data(),
                  model_.payoff.data(),
                  values.data(),
                  discount_};
  const Index* first_row = model_.first_row.data();
  const Index states = model_.states();
  const bool long_rows = model_.transitions() > 6 * std::int64_t{model_.rows()};
  const bool scattered = slots_.count > cached_values && is_scattered(model_);

  Outcome outcome;
  Index switched = 0;
  for (Index state = 0; state < states; ++state) {
    double best = 0;
    if (lead_[state] > drift) {
      if (states - state > 2 * states_ahead) {
        __builtin_prefetch(rows.first_transition + policy_[state + 2 * states_ahead]);
        __builtin_prefetch(rows.cost + policy_[state + states_ahead]);
        rows.prefetch(rows.first_transition[policy_[state + states_ahead]]);
        if (scattered) rows.prefetch_values(policy_[state + states_ahead / 2]);
      }
      lead_[state] -= drift;
      best = long_rows ? rows.value_in_pairs(policy_[state]) : rows.value(policy_[state]);
    } else {
      Contest contest{.row = first_row[state]};
      if (!long_rows) rows.prefetch(rows.first_transition[contest.row] + transitions_ahead);
      for (Index row = first_row[state], end = first_row[state + 1]; row < end; ++row) {
        if (long_rows) rows.prefetch(rows.first_transition[row] + transitions_ahead);
        if (scattered && model_.rows() - row > rows_ahead) rows.prefetch_values(row + rows_ahead);
        contest.enter(row, long_rows ? rows.value_in_pairs(row) : rows.value(row));
      }
      switched += static_cast<Index>(contest.row != policy_[state]);
      policy_[state] = contest.row;
      lead_[state] = contest.second - contest.best;
      best = contest.best;
    }
    best += surcharge;
    backed_up_[state] = best;
    outcome.backed_up.include(best);
    outcome.change.include(best - values[slots_.first_own + state]);
  }
  outcome.switched_states = switched;
  return outcome;
}

Bellman::Outcome Bellman::back_up_zeros(double surcharge) {
  Interval range;
  for (Index state = 0; state < model_.states(); ++state) {
    Contest contest{.row = model_.first_row[state]};
    for (Index row = model_.first_row[state]; row < model_.first_row[state + 1]; ++row) {
      contest.enter(row, model_.payoff[row]);
    }
    policy_[state] = contest.row;
    lead_[state] = contest.second - contest.best;
    backed_up_[state] = contest.best + surcharge;
    range.include(backed_up_[state]);
  }
  return {range, range, static_cast<double>(model_.states())};
}

double relative_rounding(const Model& model) {
  Index longest = 0;
  const Index* first = model.first_transition.data();
  for (Index row = 0; row < model.rows(); ++row) {
    longest = std::max(longest, first[row + 1] - first[row]);
  }
  // In units of half an epsilon: n for the dot product, n for the row's sum, and a few for the
  // discount, the cost, the subtraction of V and what the caller adds.
  return (longest + 6.0) * std::numeric_limits<double>::epsilon();
}

}  // namespace dist::mdp
