#pragma once

#include "markov/explore/graph.hpp"
#include "parallel/collective/all_to_all.hpp"

namespace dist::explore {

// States numbered through all ranks, rank 0's first.
class Blocks {
 public:
  // Collective.
  Blocks(Comm& comm, std::int64_t own_states);

  Index first(int rank) const { return first_[rank]; }
  Index total() const { return first_.back(); }
  int owner(Index state) const {
    return static_cast<int>(std::ranges::upper_bound(first_, state) - first_.begin()) - 1;
  }

 private:
  std::vector<Index> first_;
};

// Collective. Turns next states that are numbered as in `blocks` into slots.
void make_ghosts(Comm& comm, const Blocks& blocks, Graph& graph);

// Collective. Copies the items of each rank's own states to their ghosts.
template <Items BySlot>
void share(Comm& comm, const Graph& graph, BySlot& by_slot) {
  std::vector<std::remove_reference_t<decltype(by_slot[0])>> packed;
  for (int step = 1; step < comm.size(); ++step) {
    const int to = comm.rank_around(step), from = comm.rank_around(-step);
    packed.clear();
    for (const Index state : graph.read_by[to]) packed.push_back(by_slot[state]);
    const std::span ghosts{by_slot.data() + graph.first_ghost[from],
                           by_slot.data() + graph.first_ghost[from + 1]};
    comm.send_recv(packed, to, ghosts, from);
  }
}

// Collective. Sends outgoing[r] to rank r, and returns what came, end to end in rank order.
template <class T>
std::vector<T> deliver(Comm& comm, std::vector<std::vector<T>> outgoing) {
  std::vector<T> all;
  for (std::vector<T>& part : all_to_all(comm, std::move(outgoing))) {
    if (all.empty()) all.swap(part);
    all.insert(all.end(), part.begin(), part.end());
    part = {};
  }
  return all;
}

}  // namespace dist::explore
