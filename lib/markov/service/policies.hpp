#pragma once

#include "markov/check/checker.hpp"
#include "markov/check/controlled.hpp"
#include "markov/service/questions.hpp"

// Policies on their way between the built states and those of a solution. All is collective.

namespace dist::problem {

// The policy of the settings, for the built model.
markov::Controller given_controller(const Settings& settings, const logic::LabelledModel& model,
                                    const SolutionOrder& order);

// Sends each line to the rank whose block has its state, and sorts them there.
markov::PolicyTable to_blocks(Comm& comm, markov::PolicyTable table, const SolutionOrder& order);

// An answer's values and policy, as the sorted lines of this rank's block. `controlled` is what it
// was checked on, if a policy was given.
markov::PolicyTable lines_of_answer(const markov::Answer& answer, const logic::LabelledModel& model,
                                    const markov::ControlledModel* controlled,
                                    const SolutionOrder& order, bool only_reached);

}  // namespace dist::problem
