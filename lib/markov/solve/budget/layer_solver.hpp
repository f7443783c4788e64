#pragma once

#include <map>

#include "markov/solve/budget/budget_equations.hpp"
#include "markov/solve/budget/window.hpp"
#include "markov/solve/components/component.hpp"

namespace dist::markov {

// Solves one layer after another. A row that is not free reads a higher layer, so to the equations
// of this one it is an exit with a known value.
class LayerSolver {
 public:
  // Collective, as is solve().
  LayerSolver(const BudgetEquations& equations, SolverContext& context);

  // The layers are those that Window::open() takes.
  void solve(std::int64_t layer);
  // From now on, leaves out the states at which the last counter must show more than in the layer.
  void keep_to(std::vector<double> least_spent) { least_spent_ = std::move(least_spent); }

  const Window& window() const { return window_; }
  std::span<const Index> policy() const { return policy_; }
  // In visits of a state, on this rank.
  std::int64_t work() const { return work_; }

 private:
  void change_order(std::int64_t layer);
  void solve_stage(Indices places);
  Bounds backup_with_choice(Index state);
  Exit exit_of(Index state, Index row, ComponentRows* rows, std::span<const Index> number,
               Index first) const;
  ComponentRows rows_of(std::span<const Index> states, std::span<const Index> number, Index first);
  void solve_members(const Component& component);
  void solve_tangle();
  void store(Index state, Bounds value);
  void publish();

  const BudgetEquations& given_;
  const Block& graph_;
  SolverContext& context_;
  Window window_;
  std::vector<Index> policy_;
  Equations layer_;
  std::map<unsigned, FreeOrder> orders_;  // by what their layers lack
  const FreeOrder* order_ = nullptr;
  unsigned lacking_ = 0;
  std::vector<double> least_spent_;
  double spent_ = 0;
  std::size_t published_ = 0;  // of the layer's changes
  std::int64_t work_ = 0;
};

}  // namespace dist::markov
