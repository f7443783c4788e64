#pragma once

#include <span>
#include <vector>

#include "markov/model/model.hpp"

namespace dist::problem {

// A copy of some of a block's states, with these payoffs for its rows. It leaves out the rows whose
// payoff is not finite, and the states that `terminal` marks in the block get their self-loop. The
// probabilities keep every bit, and rows that shared their transitions still do.
markov::Model select_rows(const markov::Model& model, Range states, std::span<const double> payoffs,
                          const std::vector<bool>& terminal = {});

}  // namespace dist::problem
