#pragma once

#include "markov/check/request.hpp"

namespace dist::markov {

// Collective. Whether the given policy has memory, is randomised, or covers only some states.
bool needs_product(Comm& comm, const Model& model, const Request& request);

using ChainSolver = std::function<Solution(const Subject&, const Request&, const Hooks&)>;

// Collective. Evaluates such a policy on its chain. A state's value is that with memory 0, or under
// a finite horizon with that stage, and is NaN if the policy does not cover it.
Solution solve_controlled(Comm& comm, const Subject& subject, const Request& request,
                          const Hooks& hooks, const ChainSolver& solve_chain);

// Collective. The lines of a solution that a run from the initial state can meet.
PolicyTable reached_lines(Comm& comm, const Model& model, const Request& request,
                          const Table& table);

}  // namespace dist::markov
