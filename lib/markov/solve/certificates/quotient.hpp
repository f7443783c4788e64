#pragma once

#include "markov/graph/end_components.hpp"
#include "markov/model/row_sharing.hpp"

namespace dist::vi {

using mdp::Index;

// A model under the total criterion, rewritten as a shortest-path problem with the same states and
// values, in which no policy can go on for ever at no cost.
//
// Staying for ever in a free end component, or in a free self-loop, becomes a row without
// transitions, which stops. The component's leader takes over the rows that leave it, and the other
// members only step to the leader. Self-loops that cost something are dropped. A state that
// can never meet a cost stops at once, however long it would have gone on.
class Quotient {
 public:
  // Collective, as is lift().
  explicit Quotient(graph::Subdomain original);

  // A state whose total is not finite, if the graph alone shows one. There is no model then.
  std::optional<Index> unbounded_state() const { return unbounded_state_; }
  // The other states are worth exactly 0.
  bool meets_a_cost(Index state) const { return meets_a_cost_[state]; }

  // Its next states are global. May be taken once.
  mdp::Model take_model() { return std::move(model_); }

  // Actions of the original model that earn what these rows of the quotient do: the members of a
  // component make their way to the one whose row leaves it.
  std::vector<Index> lift(const mdp::Block& quotient, std::span<const Index> policy);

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

  void analyse();
  Handover hand_exits_to_leaders();
  void build(const Handover& handover);
  void copy_rows(Index state);
  void end_row(Index origin, Index action, double cost);

  graph::Subdomain original_;
  graph::EndComponents components_;
  std::optional<Index> unbounded_state_;
  std::vector<bool> meets_a_cost_;
  mdp::Model model_;
  mdp::RowSharing sharing_;
  Scratch<Index> origin_;  // for each row: the member that it leaves a component from, or none
};

}  // namespace dist::vi
