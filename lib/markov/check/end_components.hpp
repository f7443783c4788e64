#pragma once

#include "markov/check/equations.hpp"
#include "markov/explore/ghosts.hpp"
#include "markov/graph/end_components.hpp"

namespace dist::check {

// Collective. For each slot, its state's number among all ranks'.
std::vector<Index> global_numbers(Comm& comm, const Graph& graph, const explore::Blocks& blocks);

// Collective. The maximal end components, of two or more states, that the candidate rows form.
graph::EndComponents end_components(Comm& comm, const Graph& graph, const explore::Blocks& blocks,
                                    std::span<const Index> numbers,
                                    std::span<const std::uint8_t> is_candidate, Effort& effort);

// Collective. For each state of a chain's closed class of two or more: one state of that class.
std::vector<Index> closed_classes(Comm& comm, const Graph& graph, Effort& effort);

}  // namespace dist::check
