#pragma once

#include <span>

#include "markov/solve/types.hpp"
#include "parallel/comm/comm.hpp"

namespace dist::markov {

// Each is collective, and throws the same AgreedError on every rank.

// The block keeps Model's invariants, and the ranks' blocks make up one model.
void validate_model(Comm& comm, const Model& model);
void validate_payoffs(Comm& comm, const Model& model, std::span<const double> payoffs);
// They also have to be the same on every rank.
void validate_request(Comm& comm, const Model& model, const Problem& problem,
                      const Options& options, const Snapshot& start);

}  // namespace dist::markov
