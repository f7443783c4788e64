#pragma once

#include "markov/check/component.hpp"

namespace dist::check {

// The values of one policy, on one rank, by eliminating states one at a time.
//
// A state's chance of moving on is the sum of its transitions, and never 1 less its self-loop
// (Grassmann, Taksar and Heyman, 1985). With no subtraction, each rounding is a small relative
// change of one row, and changes no value by more than twice as much (O'Cinneide, 1993). So the
// error has a bound that does not depend on how slowly the chain moves.
class Elimination {
 public:
  Elimination(const Component& component, std::span<const Index> open_states, Effort& effort);

  // With a margin of 0, makes the open states' values proven bounds on those of the policy. With
  // more, it solves for the ends that the sweeps would reach. The margin is then a leak, which the
  // lower ends lose; the upper ends get twice the margin times their old values back. Returns
  // false, and leaves the values spoilt, if the policy never leaves, a value overflows or `budget`
  // operations are not enough.
  bool evaluate(ComponentSolution& solution, double margin, std::int64_t budget);
  // Whether the last evaluation ran out of operations or of room.
  bool is_exhausted() const { return budget_ < 0 || room_ < 0; }

 private:
  // The wider range matters: a chain of 1,100 fair coins in a row underflows in float64.
  using Real = long double;
  struct Entry {
    Real weight;
    Index to;
  };
  struct Row {
    std::vector<Entry> entries;
    std::vector<Index> readers;  // some may be eliminated already
    Index live_readers = 0;
    Index place = -1;  // of its entry in the row that is being merged into
    bool is_eliminated = false;
    Real exit = 0, low = 0, high = 0, moving = 0, steps = 0;
  };

  bool solve_cycle(std::span<const Index> states, ComponentSolution& solution, double margin);
  void load(std::span<const Index> states, const ComponentSolution& solution, double margin);
  bool eliminate(Index pivot);
  void merge(Index reader, Index pivot);
  void add_entry(Index from, Index to, Real weight);

  const Component& component_;
  Effort& effort_;
  std::vector<std::uint8_t> is_open_;
  std::vector<Index> number_;  // for each state: its row in the cycle at hand, or -1
  std::vector<Row> rows_;
  std::int64_t budget_ = 0;
  std::int64_t room_ = 0;  // for new entries
  double roundings_ = 0;
};

}  // namespace dist::check
