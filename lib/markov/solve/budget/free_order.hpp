#pragma once

#include "markov/model/block.hpp"
#include "markov/solve/budget/budget.hpp"

namespace dist::markov {

// The order in which a layer's states are solved: each after those that its free rows lead to.
struct FreeOrder {
  // In place of a cycle's number.
  static constexpr Index plain = -1, loops = -2;

  // Collective. It serves all layers that lack what this one does, and leaves out held states.
  FreeOrder(const Block& graph, const Budget& budget, std::int64_t layer,
            std::span<const std::uint8_t> is_held);

  std::span<const Index> members(Indices places) const {
    return std::span{states}.subspan(places.first, places.size());
  }

  std::vector<std::uint8_t> is_free;  // for each price
  std::vector<Index> states;          // for each place
  std::vector<Index> place_of;        // for each state; -1 if it is held
  std::vector<Index> cycle_at;        // for each place
  std::vector<Indices> cycles;        // the strongly connected components of several states
  // All ranks have as many. A stage reads other ranks' values of earlier stages only.
  std::vector<Indices> stages;
  Indices tangle;  // comes last: the states that can reach a cycle which spans ranks
  bool has_cycles = false, has_tangle = false;  // on any rank
};

}  // namespace dist::markov
