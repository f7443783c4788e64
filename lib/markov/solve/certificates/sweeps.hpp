#pragma once

#include "markov/solve/components/component.hpp"

namespace dist::markov {

// Gauss-Seidel sweeps over the open states of a component, which prove their own result.
//
// With T for the backup, the upper ends iterate (1 + margin) T and the lower ends (1 - margin) T.
// If a sweep moves no end outwards by more than a quarter of the margin, then T U <= U and
// T L >= L, even after rounding. The equations have one solution, which so lies between L and U.
// That holds however the values were found, so a rank may read the others' from the sweep before.
class Sweeps {
 public:
  // The largest relative moves of a sweep.
  struct Moves {
    double outwards = 0;
    double any = 0;
    double of_pessimistic_bound = 0;
  };
  // The bound by which a sweep chooses rows. The optimistic one is the upper one of a maximum.
  enum class Choose { nothing, optimistic_bound, pessimistic_bound };

  // Collective, as is sweep(). Starts the open states from their guesses.
  Sweeps(const Component& component, const Objective& objective, SolverContext& context,
         ComponentSolution& solution);

  const std::vector<Index>& states() const { return order_; }
  double margin() const { return margin_; }
  bool is_small(double move) const { return move <= margin_ / 4; }

  Moves sweep(Choose choose = Choose::nothing);

 private:
  template <bool maximize, bool chooses>
  Moves sweep(int end);

  const Block& graph_;
  bool maximize_;
  double ceiling_;  // which no value exceeds, so that the upper ends need not either
  SolverContext& context_;
  ComponentSolution& solution_;
  double margin_;
  std::int64_t work_;            // of a sweep, on the rank that has the most
  std::vector<Bounds> payoffs_;  // for each row: its reward, and what its exits bring
  std::vector<Index> order_;
};

}  // namespace dist::markov
