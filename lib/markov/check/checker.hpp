#pragma once

#include "markov/check/curves.hpp"
#include "markov/check/evidence.hpp"
#include "markov/solve/equations.hpp"

namespace dist::markov {

struct Answer {
  Bounds bounds{};  // at the initial states; a truth value is 0 or 1, and must hold in all of them
  std::optional<double> value;  // only if it is within the tolerance, or decided

  // For each state of the rank, if they were asked for. Only a P, R or T operator has a policy.
  std::vector<double> values;  // NaN where it is not within the tolerance
  std::vector<Index> policy;
  // In place of `policy`, if that needs memory or is randomised. Its values are as `values` are.
  std::optional<Controller> controller;
  std::int64_t open_states = 0;  // of all ranks, with such a NaN

  std::optional<Path> trace;
  std::vector<Printed> printed;
  bool is_range = false;  // the initial states differ, as those of a print filter may

  // Only multi has these. With either of the first two, there is no value, and the bounds are NaN.
  std::vector<std::array<double, 2>> front;  // its corners, by the first figure
  bool is_infeasible = false;                // no policy meets the thresholds
  std::string doubt;                         // what could not be proven

  bool needs_no_value() const { return is_infeasible || !front.empty(); }
  bool is_proven() const {
    return (value || is_range || needs_no_value()) && open_states == 0 && doubt.empty();
  }
};

// The number with the fewest digits near the middle.
double representative(Bounds value);

// Collective. Refuses a ctmc whose rates leave the range in which its bounds hold.
SolverContext context_for(const logic::LabelledModel& model, const Thresholds& thresholds,
                          std::int64_t max_sweeps);

// Collective. Without `curves`, the answer is for every state.
Answer check_property(Comm& comm, const logic::LabelledModel& model, const logic::Expr& property,
                      const Tolerance& tolerance, SolverContext& context, const Curves* curves);

}  // namespace dist::markov
