#pragma once

#include "markov/check/checker.hpp"

namespace dist::markov {

// Whether a part of a model can settle the property: it asks for the probability of one U, F or G.
bool suits_a_part(const logic::Expr& property);

// Collective. Of a model with unexplored states, which count once as lost and once as won. There is
// a value only if that makes no difference that matters.
Answer check_in_part(Comm& comm, const logic::LabelledModel& model, const logic::Expr& property,
                     const Tolerance& tolerance, SolverContext& context);

}  // namespace dist::markov
