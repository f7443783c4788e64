#pragma once

#include "markov/check/q_values.hpp"
#include "markov/check/value_at.hpp"
#include "markov/service/request.hpp"

namespace dist::problem {

// All that a solve found, which may fall short of the tolerance.
struct Solved {
  Model model;
  markov::Request request;
  markov::Solution solution;  // of this rank's block

  // Collective. What is reported of a state: its value at the first stage, or else the gain.
  double value_at(Comm& comm, Index state) const {
    const Range block = model.instance().states.range;
    return request.problem.criterion == markov::Criterion::average
               ? gain_at(comm, block, solution.table, state)
               : markov::value_at(comm, block, solution.table, state);
  }

  // Collective. Both need the model's rows.
  markov::QValues q_values(Comm& comm) const {
    require_plain_policy();
    return {comm, model.subject(), request, solution};
  }
  markov::Distribution distribution(Comm& comm, const markov::Hooks& hooks) const {
    require_plain_policy();
    return long_run_distribution(comm, model.subject(), request, solution, hooks);
  }
  void require_plain_policy() const {
    if (!solution.is_of_pairs) return;
    throw AgreedError(
        InputError("solver.policy",
                   "Q-values, the distribution and output.reached need one action for every state",
                   "ask without them, or ask a property such as S=? [ ... ]"));
  }
};

// Collective. The values in the file of solver.init, if there is one.
markov::Snapshot read_start(Comm& comm, const Settings& settings, const Instance& instance,
                            std::vector<std::string>& warnings);

// What is left of a model after a solve: also the prepared solver, only the rows, or only the
// Instance, which saves memory.
enum class Keep { solver, rows, nothing };

// Collective. A model that is on one rank may be solved on several `threads`, of which only the
// calling one has the hooks.
Solved solve(Comm& comm, Model model, markov::Request request, const markov::Hooks& hooks = {},
             markov::Snapshot start = {}, Keep keep = Keep::solver, int threads = 1);

}  // namespace dist::problem
