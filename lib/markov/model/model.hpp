#pragma once

#include <cstdint>
#include <limits>
#include <memory>
#include <optional>

#include "base/array.hpp"
#include "base/buffer.hpp"
#include "base/index.hpp"
#include "base/partition.hpp"

namespace dist::markov {

// The action of a terminal state's only row, which stays put and pays nothing.
inline constexpr Index no_action = -1;

enum class Sense { minimize, maximize };

// A probability or a reward that is too near to 0 for float64's full precision is stored with this
// size, so that the graph is the true one. A bound that is relative to each value must allow for
// it.
inline constexpr double least_weight = 0x1p-1022;

struct ImplicitRows;

// A rank's share of a Markov model, as compressed sparse rows grouped by state. A row is one
// available action, or choice.
//
// Every state has a row, and a row's probabilities are positive and sum to 1, up to rounding. Rows
// with the same transitions may share one distribution, so read them by transitions_of(). The
// blocks of ranks 0, 1, ... follow each other and may be empty.
//
// A ModelBuilder also sorts: a state's rows ascend by action, and a row's next states ascend and do
// not repeat. Exploring and the transforms leave them in any order, and actions and payoffs out if
// nothing reads them.
//
// Where a choice is followed by a shock, the rows are `implicit`, and all arrays but the first are
// empty. Only what reads rows through a Block's accessors and a Bellman takes such a model.
struct Model {
  Index total_states = 0;
  Index first_state = 0;

  Array<Index> first_row{0};           // for each state of the block, and one past the last
  Array<Index> first_transition{0};    // for each distribution, and one past the last
  Array<Index> action;                 // for each row
  Array<double> payoff;                // for each row: its expected cost or reward
  Array<Index> next_state;             // for each transition
  Array<double> probability;           // for each transition
  Array<Index> distribution;           // for each row; empty while row r has distribution r
  std::vector<Array<double>> rewards;  // further payoffs of the rows, which properties name
  bool is_validated = false;           // by its builder, so that the solver need not read it all
  std::shared_ptr<const ImplicitRows> implicit;

  Index states() const { return static_cast<Index>(first_row.size()) - 1; }
  Index rows() const {
    if (implicit) return first_row.back();
    return static_cast<Index>(distribution.empty() ? first_transition.size() - 1
                                                   : distribution.size());
  }
  Index transitions() const { return static_cast<Index>(probability.size()); }
  Range block() const { return {first_state, first_state + states()}; }

  Indices rows_of(Index state) const { return {first_row[state], first_row[state + 1]}; }
  Indices transitions_of(Index row) const {
    const Index own = distribution.empty() ? row : distribution[row];
    return {first_transition[own], first_transition[own + 1]};
  }
  Index action_of(Index row) const;
  bool is_available(Index row) const;  // only an implicit row may not be
  // A terminal state's only row has every action.
  std::optional<Index> row_of(Index state, Index wanted) const;

  // As if no row shared its transitions.
  std::int64_t nominal_transitions() const;

  // A block is built in order: a row's transitions, end_row(), ..., end_state().
  void add_transition(Index next, double chance) {
    next_state.push_back(next);
    probability.push_back(chance);
  }
  void end_row(Index row_action, double row_payoff) {
    action.push_back(row_action);
    payoff.push_back(row_payoff);
    end_row();
  }
  void end_row() { first_transition.push_back(transitions()); }
  void end_state() { first_row.push_back(rows()); }
};

// Counts that are known before a model is built, to size buffers and to refuse what cannot fit.
struct ModelSize {
  std::int64_t states = 0;
  std::int64_t rows = 0;
  std::int64_t transitions = 0;
};

}  // namespace dist::markov
