#pragma once

#include "markov/check/attractor.hpp"
#include "markov/check/component.hpp"

namespace dist::check {

// A component with the same states and values, in which no policy can stay for ever among some
// candidate rows. The leader of each maximal end component takes over the rows that leave it, and
// gains one that stands for staying. The other members only step to the leader (de Alfaro, 1997).
class Quotient {
 public:
  // Collective, as is lift().
  Quotient(Comm& comm, const Component& original, std::span<const std::uint8_t> is_candidate,
           const Goal& goal, Effort& effort);

  const Component& component() const { return component_; }

  // Rows of the original that earn what these do: the members of an end component make their way
  // to the one whose row the leader chose.
  std::vector<Index> lift(std::span<const Index> policy, const Attractors& attractors) const;

 private:
  struct Origin {
    int rank;
    Index row;  // -1 for a step to the leader
  };

  Comm& comm_;
  const Graph& original_;
  std::vector<bool> is_inside_;  // for each row of the original
  Component component_;
  std::vector<Origin> origins_;  // for each row
};

}  // namespace dist::check
