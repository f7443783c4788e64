#pragma once

#include "base/random.hpp"
#include "markov/explore/system.hpp"
#include "parallel/layout/group.hpp"

namespace dist::markov {

// Which rank owns a state: a hash of some of its bits says so (Orzan, van de Pol and Valero Espada,
// 2005). A transition that changes none of them stays at home.
class Ownership {
 public:
  // Everything is rank 0's.
  Ownership() = default;
  Ownership(std::vector<Word> mask, int ranks) : mask_(std::move(mask)), ranks_(ranks) {}

  bool is_shared() const { return ranks_ > 1; }
  int owner(const Word* state) const {
    std::uint64_t hash = 0;
    for (std::size_t w = 0; w < mask_.size(); ++w) hash = scramble(hash + (state[w] & mask_[w]));
    return static_cast<int>((hash & 0xffff'ffff) * ranks_ >> 32);
  }

 private:
  std::vector<Word> mask_;
  int ranks_ = 1;
};

// Collective. Takes bits that few transitions change, until they part a sample of the states into
// about that many classes for each rank. The sample is of random walks from `starts`, which must be
// the same on every rank.
Ownership choose_ownership(Group& group, System& system, std::span<const Word> starts,
                           double classes_a_rank);

}  // namespace dist::markov
