#pragma once

#include "markov/input/named_model.hpp"

namespace dist::formats {

// Collective. Gives each rank a block with about as many transitions as the others have. The
// model, to the last bit, does not depend on the rank count. See docs/model-formats.md.
NamedModel read_model(Comm& comm, const ModelRequest& request);

}  // namespace dist::formats
