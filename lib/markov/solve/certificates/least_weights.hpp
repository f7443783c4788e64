#pragma once

#include "markov/solve/equations.hpp"

namespace dist::markov {

// A row with least_weight stands for one whose number may be far smaller. A path of the
// true model differs from one of the graph only once it takes such a transition, so a value is off
// by at most the chance of that, times the largest value. What the graph decides is not touched.
class LeastWeights {
 public:
  // Collective, as are the others. The equations must not be solved yet.
  LeastWeights(const Equations& equations, const SolverContext& context);

  bool has_any() const { return has_any_; }

  // These widen the solved values. `solve` solves equations as they stand.
  void cover_steps(std::int64_t count);
  void cover_solution(const std::function<void(const Equations&)>& solve);

 private:
  bool is_least(Index row) const;
  double largest_value() const;
  void widen(Index slot, double error) const;

  const Equations& equations_;
  double leak_;  // the most that a row's least weights add up to
  bool has_any_ = false;
  std::vector<Bounds> start_;  // the values before solving
};

}  // namespace dist::markov
