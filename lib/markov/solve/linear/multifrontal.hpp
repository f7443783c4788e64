#pragma once

#include <memory>

#include "markov/solve/linear/front_tree.hpp"
#include "markov/solve/linear/preconditioner.hpp"

namespace dist::linear {

// LU factors by dense eliminations along a FrontTree (Duff and Reid,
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

// The factors on one rank. Its tree may keep the last rows, as the boundary of a larger system.
template <class Real>
class Subtree : public Multifrontal {
 public:
  // A kept row of the Schur complement: its weights to the kept rows, and then its leak.
  virtual const Real* complement_row(Index kept) const = 0;
  // The two halves of a solve. The first gives what the other rows add to the right-hand side of
  // the kept ones, and the second takes the solution there.
  virtual void forward(std::span<const double> b, std::span<double> kept) = 0;
  virtual void backward(std::span<const double> kept, std::span<double> z) = 0;
  // Makes those solve with the transposed matrix. Nothing else may be called after it.
  virtual void transpose() = 0;
};

// For float and double. Negative leaks do subtract, and need double.
template <class Real>
std::unique_ptr<Subtree<Real>> make_multifrontal(Group& alone, FrontTree tree);

}  // namespace dist::linear
