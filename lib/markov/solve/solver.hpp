#pragma once

#include <memory>
#include <span>

#include "markov/model/model.hpp"
#include "markov/solve/types.hpp"
#include "parallel/comm/comm.hpp"

namespace dist::markov {

// A rank's block of a model, ready to be solved any number of times. The transitions are checked
// once, and are neither copied nor changed, unless a rank reads so few of the states that it pays
// to renumber its next states, or their order is so poor that it pays to partition them anew.
//
// All methods are collective. Bad input, and an exception from a hook, throw the same AgreedError
// on every rank; on one rank a hook's exception passes through as it is. The solver can be used
// again after either. Any other failure of one rank, such as a lack of memory, aborts the group.
class Solver {
 public:
  // `comm` must outlive the solver.
  Solver(Comm& comm, std::shared_ptr<const Model> model);
  // Saves memory: a model that nobody else holds is changed in place.
  Solver(Comm& comm, Model model);
  Solver(Solver&&) noexcept;
  Solver& operator=(Solver&&) noexcept;
  ~Solver();

  // One for each row of the block, for all later solves.
  void set_payoffs(std::span<const double> payoffs);

  Solution solve(const Problem& problem, const Options& options = {}, const Hooks& hooks = {},
                 const Snapshot& start = {});

 private:
  class Prepared;
  std::unique_ptr<Prepared> prepared_;
};

// Collective. Solves once.
Solution solve(Comm& comm, Model model, const Problem& problem, const Options& options,
               const Hooks& hooks = {}, const Snapshot& start = {});

// What a rank needs to hold and solve a block of this size, out of `total_states` states.
std::int64_t memory_needed(const ModelSize& block, std::int64_t total_states,
                           const Problem& problem);

}  // namespace dist::markov
