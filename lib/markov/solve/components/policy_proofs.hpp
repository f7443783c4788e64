#pragma once

#include <functional>

#include "markov/solve/certificates/elimination.hpp"
#include "markov/solve/certificates/sweeps.hpp"

namespace dist::markov {

// The ways in which policy iteration proves a component's bounds. Each starts from the solution's
// policy, and leaves its last values there even if it fails.
class PolicyProofs {
 public:
  enum class Result { proven, undecided, too_costly };
  static constexpr int first_policies = 64;

  // `sweep` takes one of `sweeps`, and counts it towards the cap.
  PolicyProofs(const Component& component, const Objective& objective, SolverContext& context,
               ComponentSolution& solution, Sweeps& sweeps, bool is_chain,
               std::function<Sweeps::Moves(Sweeps::Choose)> sweep)
      : component_(component),
        graph_(component.graph),
        objective_(objective),
        context_(context),
        solution_(solution),
        sweeps_(sweeps),
        is_chain_(is_chain),
        sweep_(std::move(sweep)) {}

  // Collective.
  Result solve_by_factors();

  // These are for one rank. Each of their eliminations may take `budget` operations.
  void prepare_elimination(std::int64_t budget);
  Result iterate_policies(std::int64_t most);
  Result find_exact_optimum(std::int64_t turn);
  bool is_exhausted() const { return elimination_->is_exhausted(); }

 private:
  using Choose = Sweeps::Choose;
  struct Switches {
    bool has_switched = false, has_tie = false;
  };

  Result failure() const;
  bool improve_or_prove();
  double widest() const;
  Switches switch_rows(bool by_middles);
  Result settle_ties(double margin);
  bool is_same_row(Index a, Index b) const;

  const Component& component_;
  const Block& graph_;
  const Objective& objective_;
  SolverContext& context_;
  ComponentSolution& solution_;
  Sweeps& sweeps_;
  bool is_chain_;
  std::function<Sweeps::Moves(Choose)> sweep_;
  std::optional<Elimination> elimination_;
  std::int64_t budget_ = 0;
};

}  // namespace dist::markov
