#pragma once

#include "base/bounds.hpp"
#include "base/random.hpp"
#include "markov/model/subdomain.hpp"
#include "markov/solve/linear/system.hpp"
#include "markov/solve/long_run/classes.hpp"

namespace dist::markov {

// Two distributions over a rank's states, side by side, so that one pass moves both.
using TwoShares = std::span<Bounds>;

// From 1 to 1.5. A start with these weights shares no symmetry with the chain.
inline double uneven_weight(Index state) { return Random(0, state).uniform(1, 1.5); }

// The closed classes of a chain, absorbing states among them, and the chance of ending in each.
// What communicates is collective.
class Recurrence {
 public:
  Recurrence(Group& group, const linear::System& chain);
  Recurrence(const Recurrence&) = delete;

  bool circulates(Index state) const { return classes_.of(state) != Classes::none; }
  bool is_transient(Index state) const {
    return !circulates(state) && chain_.entries_of(state).size() > 0;
  }
  // This rank's states in classes of two or more, ascending.
  std::span<const Index> circulating() const { return circulating_; }
  // Of those, one of each class is.
  bool is_leader(Index state) const {
    return classes_.leader(classes_.of(state)) == graph_.first_state + state;
  }

  // Takes the chances from a distribution. Fails if there are several classes, and more than
  // `tolerance` is still outside them.
  bool weigh(std::span<const double> shares, double tolerance);
  // Starts that differ wherever the chain might linger. The first is even over each class, and the
  // second has nearly half at the leader. They must spread what the method conserves, or a part of
  // the chain could vanish from both: mass for factors, and flow for the iterations.
  enum class Spread { mass, flow };
  void start(TwoShares x, Spread spread) const;
  // Gives each class its chance, and the transient states none.
  void rescale(TwoShares x) const;

 private:
  const linear::System& chain_;
  Subdomain graph_;
  Classes classes_;
  std::vector<Index> circulating_;
  bool has_one_class_;
  std::vector<double> of_class_, of_absorbing_;  // the latter by state, with 0 for the others
};

}  // namespace dist::markov
