#pragma once

#include <optional>
#include <string>

#include "formats/text/layout.hpp"
#include "markov/input/named_model.hpp"

namespace dist::formats {

// A transition table, and which of its columns has which role.
struct TransitionTable {
  explicit TransitionTable(const ModelRequest& request);

  TableReading reading(std::int64_t rows) const;

  CsvLayout layout;
  std::size_t state = 0, action = 0, next_state = 0;
  std::size_t weight = 0;  // the probability, or the rate
  bool has_rates = false;
  std::optional<std::size_t> payoff;
  std::optional<std::size_t> done;  // true where the episode ends with the transition
  markov::Sense objective = markov::Sense::minimize;
};

// Refuses a column with no role that could change the model: a second payoff, or one of truths,
// which may end episodes.
void check_unused(const TransitionTable& table, const ModelRequest& request);

}  // namespace dist::formats
