#pragma once

#include "markov/check/component.hpp"

namespace dist::check {

// Collective. Each rank gives a part to each rank, and gets the solutions of its parts back. The
// parts that go to one rank are numbered end to end, in the order of their senders, and that rank
// solves them alone.
std::vector<ComponentSolution> solve_gathered(Comm& comm, std::span<const Component> parts,
                                              const Goal& goal, Effort& effort);

}  // namespace dist::check
