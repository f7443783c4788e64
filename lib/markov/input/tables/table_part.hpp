#pragma once

#include <deque>
#include <optional>
#include <vector>

#include "markov/input/label_set.hpp"
#include "markov/input/numbering.hpp"
#include "markov/input/tables/table_columns.hpp"

namespace dist::formats {

struct Transition {
  Index state, action, next_state;
  bool is_done;
  double weight, payoff;  // the weight is a probability or a rate
};

struct SeenLabels {
  // With a weight of 0, the place counts only if the label is new.
  Index see(std::string_view label, std::int64_t place, std::int64_t weight);

  LabelSet labels;
  std::vector<LabelWeight> weights;
};

// One rank's rows, numbered by its own labels. They are kept in batches, so that each can be
// freed as soon as it is sent on.
struct TablePart {
  SeenLabels states;
  SeenLabels actions;
  std::deque<Buffer<Transition>> batches;
};

TablePart parse_part(const Comm& comm, const TransitionTable& table, const ModelRequest& request,
                     bool follows_quotes);

// Throws an InputError at the first row that has the second of two spellings of a number.
[[noreturn]] void refuse_two_spellings(const TransitionTable& table, const LabelList& spellings,
                                       bool are_states);

// Finds the first row with this state and action; with no action, the first that leads to the
// state. A label that looks like theirs is the likely cause of the fault, and gives the remedy.
markov::FaultSite locate_row(const TransitionTable& table, const NamedModel& model, Index state,
                             std::optional<Index> action);

}  // namespace dist::formats
