#pragma once

#include "base/random.hpp"
#include "markov/explore/system.hpp"

namespace dist::markov {

// Which rank owns a state: a hash of some of its bits says so (Orzan, van de Pol and Valero Espada,
// 2005). A transition that changes none of them stays at home.
class Ownership {
 public:
  // Everything is rank 0's.
  Ownership() = default;
  Ownership(std::vector<Word> mask, int ranks) : mask_(std::move(mask)), ranks_(ranks) {}

  bool is_shared() const { return ranks_ > 1; }
  const std::vector<Word>& mask() const { return mask_; }
  int owner(const Word* state) const {
    std::uint64_t hash = 0;
    for (std::size_t w = 0; w < mask_.size(); ++w) hash = scramble(hash + (state[w] & mask_[w]));
    return static_cast<int>((hash & 0xffff'ffff) * ranks_ >> 32);
  }

 private:
  std::vector<Word> mask_;
  int ranks_ = 1;
};

// What a search has seen. Each entry is a state's worth of words: the bits in which two differ.
struct OwnershipSample {
  int words = 1;
  std::vector<Word> steps;  // the ends of a transition
  std::vector<Word> pairs;  // two states that were found at about the same time
};

// How long a search takes, beside one whose ranks are even and need not talk. `least_imbalance` is
// what has been seen, in shares of the fullest rank.
double cost_of(const Ownership& ownership, const OwnershipSample& sample, int ranks,
               double least_imbalance = 1);

// Takes bits that part many pairs and few steps, for as long as that lowers the cost.
Ownership choose_ownership(const OwnershipSample& sample, int ranks);

}  // namespace dist::markov
