#pragma once

#include "markov/check/queries.hpp"

namespace dist::markov {

// Collective. The truth of an A or E operator in each state, from the graph alone.
Buffer<Bounds> decide_ctl(const Block& graph, const Question& question);

// A property that says, or denies, that some path leads through `left` to `right`.
struct Reachability {
  const logic::Expr* query;  // the A or E, with those operands
  bool is_denied;            // as by A [ G ], or !E [ F ]
};
std::optional<Reachability> as_reachability(const logic::Expr& property);

}  // namespace dist::markov
