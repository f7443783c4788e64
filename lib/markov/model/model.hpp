#pragma once

#include <cstdint>
#include <limits>

#include "base/buffer.hpp"
#include "base/partition.hpp"

namespace dist::mdp {

// Numbers states in the whole model, and rows and transitions within one block.
using Index = std::int32_t;
inline constexpr std::int64_t max_index = std::numeric_limits<Index>::max();

// The action of a terminal state's only row, which stays put and pays nothing.
inline constexpr Index no_action = -1;

enum class Objective { minimize, maximize };

// The numbers first, ..., last - 1, for a range-based loop.
struct Indices {
  struct Iterator {
    Index at;
    Index operator*() const { return at; }
    void operator++() { ++at; }
    bool operator!=(Iterator end) const { return at < end.at; }
  };

  Index first = 0;
  Index last = 0;

  Iterator begin() const { return {first}; }
  Iterator end() const { return {last}; }
  Index size() const { return last - first; }
};

// A block of consecutive states in row-major sparse form, with one row for each available action.
//
// Every state has a row. A state's rows ascend by action. A row's next states ascend and do not
// repeat; its probabilities are positive and sum to 1, up to the rounding of one division each.
// Rows with the same transitions may share one distribution, so read them by transitions_of().
// The blocks of ranks 0, 1, ... follow each other and may be empty.
struct Model {
  Index total_states = 0;
  Index first_state = 0;

  Buffer<Index> first_row{0};         // for each state of the block, and one past the last
  Buffer<Index> first_transition{0};  // for each distribution, and one past the last
  Buffer<Index> action;               // for each row
  Buffer<double> payoff;              // for each row: its expected cost or reward
  Buffer<Index> next_state;           // for each transition
  Buffer<double> probability;         // for each transition
  Buffer<Index> distribution;         // for each row; empty while row r has distribution r
  bool is_validated = false;          // by its builder, so that the solver need not read it all

  Index states() const { return static_cast<Index>(first_row.size()) - 1; }
  Index rows() const { return static_cast<Index>(payoff.size()); }
  Index transitions() const { return static_cast<Index>(probability.size()); }
  Range block() const { return {first_state, first_state + states()}; }

  Indices rows_of(Index state) const { return {first_row[state], first_row[state + 1]}; }
  Indices transitions_of(Index row) const {
    const Index own = distribution.empty() ? row : distribution[row];
    return {first_transition[own], first_transition[own + 1]};
  }
  // As if no row shared its transitions.
  std::int64_t nominal_transitions() const {
    std::int64_t count = distribution.empty() ? transitions() : 0;
    for (const Index own : distribution) count += first_transition[own + 1] - first_transition[own];
    return count;
  }

  // A block is built in order: a row's transitions, end_row(), ..., end_state().
  void add_transition(Index next, double chance) {
    next_state.push_back(next);
    probability.push_back(chance);
  }
  void end_row(Index row_action, double row_payoff) {
    action.push_back(row_action);
    payoff.push_back(row_payoff);
    first_transition.push_back(transitions());
  }
  void end_state() { first_row.push_back(rows()); }
};

// Counts that are known before a model is built, to size buffers and to refuse what cannot fit.
struct ModelSize {
  std::int64_t states = 0;
  std::int64_t rows = 0;
  std::int64_t transitions = 0;
};

}  // namespace dist::mdp
