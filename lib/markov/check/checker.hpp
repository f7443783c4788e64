#pragma once

#include "markov/logic/labelled_model.hpp"
#include "markov/solve/equations.hpp"

namespace dist::markov {

struct Answer {
  Bounds bounds{};  // at the initial states; a truth value is 0 or 1, and must hold in all of them
  std::optional<double> value;  // only if it is within the tolerance, or decided

  // For each state of the rank, if they were asked for. Only a P, R or T operator has a policy.
  std::vector<double> values;  // NaN where it is not within the tolerance
  std::vector<Index> policy;
  std::int64_t open_states = 0;  // of all ranks, with such a NaN

  bool is_proven() const { return value && open_states == 0; }
};

// Collective.
Answer check_property(Comm& comm, const logic::LabelledModel& model, const logic::Expr& property,
                      const Tolerance& tolerance, SolverContext& context,
                      bool for_every_state = false);

}  // namespace dist::markov
