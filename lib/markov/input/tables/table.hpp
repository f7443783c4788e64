#pragma once

#include "markov/input/named_model.hpp"

namespace dist::formats {

// Collective. Each rank parses a part of the file; the ranks agree on numbers for the labels, and
// send each transition to the rank that owns its state.
NamedModel read_transitions(Comm& comm, const ModelRequest& request);

}  // namespace dist::formats
