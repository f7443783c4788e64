#pragma once

#include "markov/graph/end_components.hpp"
#include "markov/model/subdomain.hpp"

namespace dist::markov {

// A model with the same states and values, in which no policy can stay for ever in some end
// components. The leader of each takes over its members' rows, and the other members only step to
// the leader (de Alfaro, 1997). All that builds or carries is collective.
class Quotient {
 public:
  // A row that stops loses its transitions and its cost, and stands for staying for ever.
  enum class Fate { keep, stop, drop };

  // The original must outlive it. fate_of(state, row) must leave each end component, and each other
  // state, a row.
  Quotient(const Block& original, EndComponents components,
           const std::function<Fate(Index, Index)>& fate_of, Numbering numbering);

  // May be called once.
  Subdomain take() { return std::move(*result_); }

  // An item for each row: item_of(row) of the original row, or T{} for a step to a leader.
  template <class ItemOf, class T = std::invoke_result_t<ItemOf, Index>>
  Array<T> carry(const ItemOf& item_of) const {
    std::vector<std::vector<T>> outgoing(handed_over_.size());
    for (std::size_t rank = 0; rank < outgoing.size(); ++rank) {
      for (const Index row : handed_over_[rank]) outgoing[rank].push_back(item_of(row));
    }
    const std::vector<T> arrived = deliver(original_.comm(), std::move(outgoing));
    Array<T> items;
    for (const Index origin : origins_)
      items.push_back(origin == step ? T{} : origin >= 0 ? item_of(origin) : arrived[~origin]);
    return items;
  }

  // Rows of the original that earn what these do: the members of an end component make their way to
  // the one whose row the leader chose.
  std::vector<Index> lift(std::span<const Index> policy) const;

 private:
  static constexpr Index step = std::numeric_limits<Index>::min();

  // A member's row, on its way to the leader.
  struct Head {
    Index leader, rank, row;
    Index action, transitions, first;
    double cost;
  };

  const Block& original_;
  EndComponents components_;
  std::vector<std::vector<Index>> handed_over_;  // the rows that went to each rank
  std::vector<Head> heads_;                      // of those that came
  Array<Index> origins_;  // for each row: an own row, the complement of a place in heads_, or step
  std::optional<Subdomain> result_;
};

}  // namespace dist::markov
