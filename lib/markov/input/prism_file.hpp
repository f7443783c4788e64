#pragma once

#include "markov/explore/sorted.hpp"
#include "markov/input/named_model.hpp"
#include "markov/input/prism/model.hpp"
#include "markov/input/prism/successors.hpp"

namespace dist::formats {

// Collective. Explores a model in the PRISM language, for a criterion other than its properties.
// States are numbered in the order of their variables' values.
NamedModel read_prism(Comm& comm, const ModelRequest& request);

// The names of this rank's block of the sorted states.
Names state_names(Comm& comm, const prism::Program& program, const markov::SortedStates& sorted);
// Collective.
Names action_names(Comm& comm, const prism::Successors& successors);
// Collective. What the user is told of the states in which no command can fire, if there are any.
std::optional<std::string> deadlock_warning(Comm& comm, const prism::Successors& successors);

}  // namespace dist::formats
