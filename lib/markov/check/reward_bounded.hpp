#pragma once

#include "markov/check/queries.hpp"

namespace dist::markov {

// Collective. The probability of a path formula with reward bounds, into `values` for each state or
// into the question's curve. A controller's memory is a layer of the Budget, and its values are
// result_of() the probabilities.
void solve_reward_bounded(const logic::LabelledModel& model, const Question& question,
                          bool graph_only, const std::function<Bounds(Bounds)>& result_of,
                          SolverContext& context, std::span<Bounds> values);

// Collective. As answer_exactly(), on the unfolded model.
std::optional<Buffer<Bounds>> answer_unfolded(const logic::LabelledModel& model,
                                              const Question& question, SolverContext& context);

}  // namespace dist::markov
