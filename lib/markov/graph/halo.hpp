#pragma once

#include <algorithm>
#include <vector>

#include "markov/model/block.hpp"
#include "parallel/comm/comm.hpp"

namespace dist::graph {

using mdp::Index;

// Which remote values a rank's rows read, where it keeps them, and who reads its own.
class Halo {
 public:
  // The slots that go to or come from one rank.
  struct Link {
    int rank = 0;
    Index first = 0;
    Index count = 0;
    std::vector<Index> scattered;  // empty when they are first, first + 1, ...

    bool holds(Index slot) const {
      return scattered.empty() ? first <= slot && slot - first < count
                               : std::ranges::binary_search(scattered, slot);
    }
  };

  // Collective. This rank owns the next `own` states, and reads those in `read`. With `everything`,
  // each rank keeps a copy of every value.
  Halo(Comm& comm, Index own, std::span<const Index> read, bool everything);

  // Whether slots differ from the states' numbers. If so, to_slots() renumbers what was read.
  bool is_compact() const { return !state_at_.empty(); }
  void to_slots(std::span<Index> states) const;

  mdp::Slots slots() const { return slots_; }
  Index state_at(Index slot) const { return state_at_.empty() ? slot : state_at_[slot]; }
  Index slot_of(Index state) const;
  int owner(Index state) const;
  Range block(int rank) const { return {first_state_[rank], first_state_[rank + 1]}; }
  Range own() const { return own_; }
  std::span<const std::int64_t> block_sizes() const { return block_sizes_; }

  const std::vector<Link>& sends() const { return sends_; }
  const std::vector<Link>& receives() const { return receives_; }
  // The block's states that some other rank reads.
  const std::vector<Index>& boundary() const { return boundary_; }
  // A stretch of what was read that has no remote state. It is empty on one rank.
  Range quiet() const { return quiet_; }

 private:
  void link_to_all(const Comm& comm);
  void link_to_owners(Comm& comm, const std::vector<Index>& remote);
  void compact(const std::vector<Index>& remote);

  std::vector<std::int64_t> block_sizes_;
  Range own_;
  Range quiet_;
  std::vector<Index> first_state_;  // of each rank, and one past the last
  mdp::Slots slots_;
  std::vector<Index> state_at_;  // empty while slots are the states' own numbers
  std::vector<Link> sends_;
  std::vector<Link> receives_;
  std::vector<Index> boundary_;
};

}  // namespace dist::graph
