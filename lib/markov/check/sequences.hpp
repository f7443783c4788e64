#pragma once

#include "markov/check/queries.hpp"

namespace dist::markov {

// Collective. The probability of an LTL formula, or the reward until a co-safe one holds, as
// solve_question() would give it. `atoms` has each one's truth in each of the rank's states.
Buffer<Bounds> answer_sequence(const logic::LabelledModel& model, const Question& question,
                               std::span<const std::vector<std::uint8_t>> atoms,
                               SolverContext& context, bool may_use_fractions);

}  // namespace dist::markov
