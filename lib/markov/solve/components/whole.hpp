#pragma once

#include "markov/solve/components/component.hpp"

namespace dist::markov {

// A copy on rank 0 of a component that spans ranks, for the methods that need all of it. It is the
// last resort, and keeps what can be proven the same at any rank count. All methods are collective.
class WholeComponent {
 public:
  using Method = std::function<bool(const Component&, ComponentSolution&)>;

  // The component and its open states must outlive it.
  WholeComponent(const Component& component, std::span<const Index> open_states,
                 const SolverContext& context);

  // Calls `method` with the open states' values as its guesses, and takes the solution over if that
  // returns true. Returns false at once if rank 0 has no room.
  bool attempt(ComponentSolution& solution, const Method& method);

 private:
  const Block& graph_;
  std::span<const Index> open_states_;
  bool has_room_;
  std::vector<Index> all_states_;
  std::optional<Component> whole_;
};

}  // namespace dist::markov
