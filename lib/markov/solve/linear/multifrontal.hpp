#pragma once

#include <memory>

#include "markov/solve/linear/front_tree.hpp"
#include "markov/solve/linear/preconditioner.hpp"

namespace dist::linear {

// LU factors of a whole system on one rank, by dense eliminations along a FrontTree (Duff and Reid,
// 1983). A grid of n states takes about n^1.5 operations, whatever its drift.
//
// No step subtracts (Grassmann, Taksar and Heyman, 1985), so float32 holds every entry of the
// factors to a few digits however slowly the chain mixes. A Krylov step or two finds the rest.
class Multifrontal : public Preconditioner {
 public:
  // Returns false if the system has an entry that the tree was not planned for. May throw
  // AgreedStop.
  virtual bool factor(const System& system) = 0;

  bool is_exact() const override { return false; }
};

// Negative leaks do subtract, and need `in_float64`.
std::unique_ptr<Multifrontal> make_multifrontal(Group& alone, FrontTree tree, bool in_float64);

}  // namespace dist::linear
