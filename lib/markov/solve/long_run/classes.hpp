#pragma once

#include "markov/graph/end_components.hpp"

namespace dist::markov {

// The maximal end components of two or more states, which in a chain are its closed classes. A rank
// knows those of which it has a member, and numbers them from 0.
class Classes {
 public:
  static constexpr Index none = EndComponents::none;

  // Collective. The graph has ghosts last.
  explicit Classes(const Block& graph);

  bool is_chain() const { return is_chain_; }
  const EndComponents& components() const { return components_; }

  Indices all() const { return {0, static_cast<Index>(leaders_.size())}; }
  Index of(Index state) const { return class_of_[state]; }
  Index led_by(Index leader) const;
  Index leader(Index k) const { return leaders_[k]; }
  std::span<const Index> members(Index k) const { return members_[k]; }  // on this rank, ascending
  Index size(Index k) const { return sizes_[k]; }                        // on all ranks
  bool is_whole(Index k) const { return std::ssize(members(k)) == size(k); }

  // Whether the state is in a class, and the row stays in it.
  bool has_row(Index state, Index row) const {
    return of(state) != none && (components_.inside[row] || graph_.is_self_loop(state, row));
  }

  // Collective. Folds the ranks' items for each class, and gives all of them the result.
  template <class T, class Op>
  void combine(std::vector<T>& items, const Op& op) const;

 private:
  const Block& graph_;
  bool is_chain_;
  EndComponents components_;
  std::vector<Index> leaders_, class_of_, sizes_;
  Lists<Index> members_;
};

template <class T, class Op>
void Classes::combine(std::vector<T>& items, const Op& op) const {
  Comm& comm = graph_.comm();
  if (comm.size() == 1) return;
  struct Note {
    Index leader, rank;
    T item;
  };
  std::vector<std::vector<Note>> parts(comm.size()), results(comm.size());
  for (const Index k : all()) {
    const int owner = graph_.layout->blocks().owner(leader(k));
    if (owner != comm.rank()) parts[owner].push_back({leader(k), comm.rank(), items[k]});
  }
  const std::vector<Note> arrived = deliver(comm, std::move(parts));
  const auto item_for = [&](const Note& note) -> T& { return items[led_by(note.leader)]; };
  for (const Note& note : arrived) item_for(note) = op(item_for(note), note.item);
  for (const Note& note : arrived) results[note.rank].push_back({note.leader, 0, item_for(note)});
  for (const Note& note : deliver(comm, std::move(results))) item_for(note) = note.item;
}

}  // namespace dist::markov
