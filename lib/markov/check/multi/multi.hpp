#pragma once

#include "markov/check/checker.hpp"

namespace dist::markov {

// Whether it is multi(...) with two =?, for which no policy may be wanted.
bool is_front(const logic::Expr& property);

// Collective. Answers multi(...) at the initial state. With `wants_policy`, the answer has a
// controller, and values only where that goes.
Answer check_multi(const logic::LabelledModel& model, const logic::Expr& property,
                   const Tolerance& tolerance, SolverContext& context, bool wants_policy);

}  // namespace dist::markov
