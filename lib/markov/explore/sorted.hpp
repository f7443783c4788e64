#pragma once

#include "markov/explore/explore.hpp"
#include "markov/model/builder.hpp"
#include "parallel/layout/layout.hpp"

namespace dist::markov {

// Numbers the states of a Space in the order of their words, the first word counting most, and
// gives each rank a block of them. The numbers do not depend on the rank count, and neighbours
// tend to share a block.
class SortedStates {
 public:
  // Collective, by sample sort.
  SortedStates(Comm& comm, const Space& space);

  const Blocks& blocks() const { return blocks_; }
  Index number_of(Index slot) const { return number_[slot]; }
  // Collective. The number of the initial state, unless there are several.
  std::optional<Index> only_initial(Comm& comm, const Space& space) const;
  // The words of this rank's block, state after state.
  const std::vector<Word>& states() const { return states_; }

  // Collective. From an item for each of the rank's explored states to one for each of its block.
  template <class T>
  std::vector<T> to_block(Comm& comm, std::span<const T> by_state) const {
    std::vector<std::vector<T>> outgoing(comm.size());
    for (Index state = 0; state < std::ssize(by_state); ++state) {
      outgoing[destination_[state]].push_back(by_state[state]);
    }
    const std::vector<T> arrived = deliver(comm, std::move(outgoing));
    std::vector<T> block;
    block.reserve(arrived.size());
    for (const Index arrival : arrivals_) block.push_back(arrived[arrival]);
    return block;
  }
  // Collective. Empties the space, and returns the block's rows, whose next states are numbers.
  Model take_rows(Comm& comm, Space& space) const;

 private:
  // The same as to_block(), for the items from first(state) to first(state + 1). `arrived` has
  // their counts, as they come.
  template <class First, class Item>
  auto lists_to_block(Comm& comm, const First& first, std::span<const Index> arrived,
                      const Item& item) const;
  Blocks sort(Comm& comm, const Space& space);

  std::vector<Word> states_;
  std::vector<Index> arrivals_;  // for each state of the block: its place among those that came
  std::vector<Index> number_;
  std::vector<int> destination_;  // for each explored state
  Blocks blocks_;
};

// Collective. The same space, with each rank's states a block of the sorted ones.
Space in_sorted_order(Comm& comm, Space space);

// Collective. This rank's block of the model, with the first kind of payoff or else with none.
// A state's actions must differ. A state whose action is no_action is terminal.
Model to_model(Comm& comm, Space space, const SortedStates& sorted, BuildOptions options);

}  // namespace dist::markov
