#pragma once

#include "markov/check/equations.hpp"
#include "markov/check/explored.hpp"

namespace dist::check {

struct Tolerance {
  double relative = 1e-6;
  std::optional<double> absolute;  // replaces the relative one

  // The widest bounds that will do for a value of this size.
  double widest(double magnitude) const { return 2 * absolute.value_or(relative * magnitude); }
};

// Collective. Calls attempt(), which returns how many times too wide its answer is, with ever
// smaller margins for as long as that can help. Returns whether the last one was narrow enough.
bool narrow_down(Comm& comm, const Tolerance& tolerance, Effort& effort,
                 const std::function<double()>& attempt);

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
Answer check_property(Comm& comm, const Explored& model, const prism::Expr& property,
                      const Tolerance& tolerance, Effort& effort, bool for_every_state = false);

}  // namespace dist::check
