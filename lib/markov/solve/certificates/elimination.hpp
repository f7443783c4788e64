#pragma once

#include "markov/solve/components/component.hpp"
#include "markov/solve/linear/state_elimination.hpp"

namespace dist::markov {

// The values of one policy of a component, on one rank, with a bound on their rounding.
class Elimination {
 public:
  Elimination(const Component& component, std::span<const Index> open_states,
              SolverContext& context);

  // With a margin of 0, makes the open states' values proven bounds on those of the policy. With
  // more, it solves for the ends that the sweeps would reach. The margin is then a leak, which the
  // lower ends lose; the upper ends get twice the margin times their old values back. Returns
  // false, and leaves the values spoilt, if the policy never leaves, a value overflows or `budget`
  // operations are not enough.
  bool evaluate(ComponentSolution& solution, double margin, std::int64_t budget);
  // Whether the last evaluation ran out of operations or of room.
  bool is_exhausted() const { return budget_ < 0 || system_.new_entries() > room_; }

 private:
  // The wider range matters: a chain of 1,100 fair coins in a row underflows in float64.
  using Real = long double;
  struct Sums {
    Real low = 0, high = 0, steps = 0;

    Sums operator*(Real factor) const { return {low * factor, high * factor, steps * factor}; }
    void operator+=(const Sums& more) {
      *this = {low + more.low, high + more.high, steps + more.steps};
    }
    void operator/=(Real by) { *this = {low / by, high / by, steps / by}; }
  };

  bool solve_class(std::span<const Index> states, ComponentSolution& solution, double margin);
  void load(std::span<const Index> states, const ComponentSolution& solution, double margin);
  const Component& component_;
  SolverContext& context_;
  std::vector<std::uint8_t> is_open_;
  std::vector<Index> number_;  // for each state: its row in the class at hand, or -1
  linear::StateElimination<Real, Sums> system_;
  std::int64_t budget_ = 0;
  std::int64_t room_ = 0;  // for new entries
};

}  // namespace dist::markov
