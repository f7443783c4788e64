#pragma once

#include <deque>

#include "markov/graph/strong_components.hpp"
#include "markov/solve/equations.hpp"

namespace dist::markov {

// Solves a state, or a strongly connected component that lies on one rank, as soon as all that it
// leads to is solved. One that must wait watches a single open successor, and looks again when that
// is solved, so no reverse graph is built. Every method is collective.
class Dataflow {
 public:
  Dataflow(const Equations& equations, SolverContext& context);

  // Leaves open just the states that can reach a component which spans ranks.
  void solve_all_it_can();
  // Goes on from these states, which were solved by other means.
  void pass_on(std::span<const Index> solved);

  // The rank's states that can reach a cycle, with successors first as far as its own rows tell.
  std::span<const Index> postorder() const { return parts_.vertices; }

 private:
  // Watchers are numbered: the states, and then the components of several states.
  struct Watcher {
    Index next;    // in the list of the slot that it watches
    Index resume;  // at this transition, or member
  };
  static constexpr Index none = -1;

  void find_components();
  void run(Index first, Index last);
  void follow(Index first, Index last);
  void examine_state(Index state, Index from);
  void examine_component(Index watcher, Index from);
  void solve_members(Indices places);
  void watch(Index watcher, Index slot, Index resume);
  void wake(Index slot);

  const Equations& equations_;
  const Block& graph_;
  SolverContext& context_;
  Buffer<Index> first_watcher_;  // for each slot
  Array<Watcher> watchers_;
  std::vector<Index> woken_states_, woken_components_;
  std::deque<Indices> large_;  // components that are ready to be solved
  std::vector<Index> solved_;  // in this round
  std::int64_t work_ = 0;      // likewise

  StrongComponents parts_;
  Buffer<Index> place_;              // of each open slot in the postorder
  std::vector<Indices> components_;  // their places, the last to be solved first
};

}  // namespace dist::markov
