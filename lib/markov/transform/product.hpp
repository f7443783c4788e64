#pragma once

#include <functional>

#include "markov/model/subdomain.hpp"

namespace dist::markov {

// The pairs of a state and a memory that some seeds reach. A pair lies on its state's rank. The
// memory may be an automaton's state, or a policy's.
class Product {
 public:
  static constexpr Index no_row = -1;

  struct Member {
    Index state, memory;
  };
  struct Step {
    Index row;     // of the original; `no_row` where a pair has no step, and so stays put
    Index memory;  // with which all of that row's successors are entered
    double share = 1;
  };
  // Adds a pair's steps to an empty list. It may throw on one rank.
  using StepsOf = std::function<void(Member, std::vector<Step>&)>;
  // Whether each step is a row to choose, or all make up one row, by shares that sum to 1.
  // Where they are `split`, each of a step's transitions is a row to choose.
  enum class Rows { chosen, mixed, split };

  // Collective. The original has its ghosts last. The seeds, with memory 0, become the first pairs.
  Product(const Block& original, std::span<const Index> seeds, Rows rows, const StepsOf& steps_of);

  const Subdomain& graph() const { return *graph_; }  // with ghosts last
  Member member(Index pair) const { return members_[pair]; }
  std::span<const Step> steps_of(Index row) const {
    if (first_step_.empty()) return {&steps_[row], 1};
    return {&steps_[first_step_[row]], steps_.data() + first_step_[row + 1]};
  }

  // For each row, the mean of a figure of the original's rows, of which none is negative.
  Array<double> by_row(std::span<const double> figures) const;
  // For each pair, the item of its state.
  template <class Items>
  Items by_pair(const Items& of_states) const {
    Items items(members_.size());
    for (std::size_t pair = 0; pair < members_.size(); ++pair)
      items[pair] = of_states[members_[pair].state];
    return items;
  }

 private:
  class Search;

  Array<Member> members_;
  Array<Step> steps_;
  Array<Index> first_step_;  // for each row, if they are mixed
  std::optional<Subdomain> graph_;
};

}  // namespace dist::markov
