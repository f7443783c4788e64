#pragma once

#include "markov/check/request.hpp"
#include "parallel/comm/comm.hpp"

namespace dist::markov {

// Collective. The model in which each state has only the action of a policy with one stage.
Model restrict_to_policy(Comm& comm, const Subject& subject, const GivenPolicy& policy);

// Collective. Backward induction where the stages differ, in their payoffs or in the given policy.
Solution solve_by_stages(Comm& comm, const Subject& subject, const Request& request,
                         const Hooks& hooks);

// For a state, numbered over all ranks, that lacks the action or is given none.
[[noreturn]] void refuse_action(const GivenPolicy& policy, Index state, Index action);

}  // namespace dist::markov
