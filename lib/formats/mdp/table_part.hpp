#pragma once

#include <deque>
#include <optional>
#include <string>
#include <vector>

#include "formats/mdp/block_builder.hpp"
#include "formats/mdp/numbering.hpp"
#include "formats/text/csv.hpp"

namespace dist::formats {

// A transition table, and where its columns are.
struct TransitionTable {
  explicit TransitionTable(const std::string& path);

  // Finds the first row with this state and action; with no action, the first that leads to the
  // state. A label that looks like theirs is the likely cause of the fault, and gives the remedy.
  BlockBuilder::Place locate_row(const NamedModel& model, mdp::Index state_number,
                                 std::optional<mdp::Index> action_number) const;

  CsvLayout layout;
  std::size_t state, action, next_state, probability, payoff;
  mdp::Objective objective;
};

struct Transition {
  mdp::Index state, action, next_state;
  double probability, payoff;
};

struct SeenLabels {
  // A sighting of weight 0 counts only where the label is new.
  mdp::Index see(std::string_view label, std::int64_t place, std::int64_t weight);

  LabelSet labels;
  std::vector<Sighting> sightings;
};

// One rank's rows, numbered by its own labels. They are kept in batches, so that each can be
// freed as soon as it is sent on.
struct TablePart {
  SeenLabels states;
  SeenLabels actions;
  std::deque<Buffer<Transition>> batches;
};

TablePart parse_part(const Comm& comm, const TransitionTable& table);

}  // namespace dist::formats
