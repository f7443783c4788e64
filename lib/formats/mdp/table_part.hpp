#pragma once

#include <deque>
#include <optional>
#include <string>
#include <vector>

#include "formats/mdp/numbering.hpp"
#include "formats/text/csv.hpp"

namespace dist::formats {

// A transition table, and where its columns are.
struct TransitionTable {
  explicit TransitionTable(const std::string& path);

  // "path:line" of the first row with this state and action; with no action, that leads to it.
  std::string locate_row(const Names& states, mdp::Index state_number, const Names& actions,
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
