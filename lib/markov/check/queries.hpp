#pragma once

#include "base/buffer.hpp"
#include "markov/logic/labelled_model.hpp"
#include "markov/solve/equations.hpp"
#include "markov/solve/transient/curve.hpp"

namespace dist::markov {

// A P, R, T or S operator whose operands are known in every state of the rank.
struct Question {
  const logic::Query& query;
  std::span<const std::uint8_t> left, right;
  // For each row; under I=k, for each state, and then of any sign. Empty if there are none.
  std::span<const double> rewards;
  Curve* curve = nullptr;  // if answer() is to fill this, in place of its result
};

// Collective. The operator's value in each state: a truth value if it has a threshold.
Buffer<Bounds> answer(Comm& comm, const logic::LabelledModel& model, const Question& question,
                      SolverContext& context, std::span<Index> policy);

// Collective. The same in exact fractions, of which it gives the nearest float64 on either side.
// Empty, with the policy as it was, if the model is too large for that or has an irrational or a
// rounded number.
std::optional<Buffer<Bounds>> answer_exactly(Comm& comm, const logic::LabelledModel& model,
                                             const Question& question, SolverContext& context,
                                             std::span<Index> policy);

// Whether answer_exactly() would try.
inline bool suits_fractions(const logic::LabelledModel& model) {
  return model.exact != nullptr && model.whole.transitions <= 250'000;
}

}  // namespace dist::markov
