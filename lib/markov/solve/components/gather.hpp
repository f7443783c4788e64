#pragma once

#include "markov/solve/components/component.hpp"

namespace dist::markov {

// Collective. Each rank gives a part to each rank, and gets the solutions of its parts back. The
// parts that go to one rank are numbered end to end, in the order of their senders, and that rank
// solves them alone.
std::vector<ComponentSolution> solve_gathered(Group& group, std::span<const ComponentRows> parts,
                                              const Objective& objective, SolverContext& context);

}  // namespace dist::markov
