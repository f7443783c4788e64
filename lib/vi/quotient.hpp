#pragma once

#include "vi/end_components.hpp"

namespace dist::vi {

// A model under the total criterion, rewritten as a shortest-path problem with the same states and
// values, in which no policy can go on for ever at no cost.
//
// Staying for ever in a free end component, or in a free self-loop, becomes a row without
// transitions, which stops. The component's leader takes over the rows that leave it, and the other
// members only step to the leader. Self-loops that cost something are dropped.
class Quotient {
 public:
  // Collective, as is lift().
  explicit Quotient(Exchange& original);

  // Its next states are global. May be taken once.
  mdp::Model take_model() { return std::move(model_); }

  // Actions of the original model that earn what these rows of the quotient do: the members of a
  // component make their way to the one whose row leaves it.
  std::vector<Index> lift(const mdp::Model& quotient, std::span<const Index> policy);

 private:
  struct Exit {
    Index leader, state, action;  // the states are global
    Index transitions;
    double cost;
  };
  struct Step {
    Index next;
    double chance;
  };
  struct Handover {
    std::vector<Exit> exits;
    std::vector<Step> steps;
  };

  Handover hand_exits_to_leaders();
  void build(const Handover& handover);
  void copy_rows(Index state);
  void end_row(Index origin, Index action, double cost);

  Exchange& original_;
  EndComponents components_;
  mdp::Model model_;
  Scratch<Index> origin_;  // for each row: the member that it leaves a component from, or none
};

}  // namespace dist::vi
