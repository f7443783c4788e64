#pragma once

#include <span>

#include "markov/solve/types.hpp"
#include "parallel/comm/comm.hpp"

// The same solver for a model that is given as a table or matrices.

namespace dist::check {

using mdp::Index;

// Collective. The best probability of reaching a state for which `is_goal`, over the block, holds.
// The tolerance is absolute, and also relative to the value of the initial state if there is one.
// A stop that `hooks` demands throws an Error, since there is nothing to resume from.
vi::Solution solve_reach(Comm& comm, const mdp::Model& model, const std::vector<bool>& is_goal,
                         mdp::Objective objective, std::optional<Index> initial,
                         const vi::Options& options, const vi::Hooks& hooks);

// Collective. Whether the payoffs have one sign, and some rows have none.
bool may_linger(Comm& comm, const mdp::Model& model, std::span<const double> payoffs);

// Collective. The total criterion for such a model. Empty unless a few sweeps give a proof.
std::optional<vi::Solution> try_total(Comm& comm, const mdp::Model& model,
                                      std::span<const double> payoffs, mdp::Objective objective,
                                      const vi::Options& options, const vi::Hooks& hooks);

// Under the total criterion, a dead end is a state from which every policy may lose for ever.
struct DeadEnds {
  std::vector<Index> states;  // of the block
  mdp::Model rest;            // in which they are terminal, and no row leads to one
};

// Collective. Empty if there are none, or if `initial` is one.
std::optional<DeadEnds> find_dead_ends(Comm& comm, const mdp::Model& model,
                                       std::span<const double> payoffs, mdp::Objective objective,
                                       Index initial, const vi::Hooks& hooks);

}  // namespace dist::check
