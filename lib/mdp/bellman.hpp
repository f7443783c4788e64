#pragma once

#include <span>

#include "mdp/interval.hpp"
#include "mdp/slots.hpp"

namespace dist::mdp {

// The synchronous float64 backup TV = min over actions of cost + discount * P V, on which every
// bound rests. Of equal actions it takes the first.
//
// It remembers how far each state's best action led the second. Until the values have drifted
// by that lead, no other action can win, and only the best one's row is read (Hastings and van
// Nunen's temporary action elimination). The result is that of reading them all.
class Bellman {
 public:
  struct Outcome {
    Interval change;             // of TV - V
    Interval backed_up;          // of TV
    double switched_states = 0;  // whose action is another than in the last backup
  };

  Bellman(const Model& model, Slots slots, double discount);

  // `drift` is at least the most by which the difference of two actions' values can have changed
  // since the last call. `surcharge` is added to every cost.
  Outcome back_up(std::span<const double> values, double drift, double surcharge);
  // The same for values that are all 0, without reading a transition.
  Outcome back_up_zeros(double surcharge);

  std::span<const double> backed_up() const { return backed_up_; }
  std::span<const Index> policy() const { return policy_; }  // a row for each state

 private:
  const Model& model_;
  Slots slots_;
  double discount_;
  Scratch<double> backed_up_;
  Scratch<Index> policy_;
  Scratch<double> lead_;
};

// How far rounding can move a backup, as a fraction of the largest value that goes in or comes
// out. It also covers rows that sum to 1, and a discount that is right, only to rounding.
double relative_rounding(const Model& model);

}  // namespace dist::mdp
