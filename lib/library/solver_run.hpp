#pragma once

#include "library/model.hpp"
#include "markov/check/request.hpp"

namespace dist::library {

// What is left of a model after a solve: also the prepared solver, only the rows, or neither.
enum class Keep { solver, rows, nothing };

// One solve of a checked request, which like the start is for the model's whole block.
struct SolverRun {
  const Internals::State<Model>& model;
  const analysis::Request& request;
  const vi::Hooks& hooks;

  // Collective.
  vi::Solution on_own_ranks(Comm& comm, vi::Snapshot start, Keep keep) const;
  // For a model that is on one rank. Only the calling thread has the hooks.
  vi::Solution on_threads(int ranks, const vi::Snapshot& start) const;
};

}  // namespace dist::library
