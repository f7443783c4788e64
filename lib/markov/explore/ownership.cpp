#include "markov/explore/ownership.hpp"

#include <bit>
#include <cmath>
#include <tuple>

#include "base/interval.hpp"

namespace dist::markov {
namespace {

// The bits in which two states differ, for many pairs.
class Differences {
 public:
  Differences(std::size_t words, std::vector<Word> bits) : words_(words), bits_(std::move(bits)) {}

  double size() const { return static_cast<double>(bits_.size()) / static_cast<double>(words_); }

  // For each bit, how many pairs differ in it.
  const std::vector<int>& counts() {
    if (counts_.empty()) {
      counts_.resize(64 * words_);
      for (std::size_t at = 0; at < bits_.size(); at += words_) count(at, +1);
    }
    return counts_;
  }
  void drop_those_with(std::size_t bit) {
    std::size_t kept = 0;
    for (std::size_t at = 0; at < bits_.size(); at += words_) {
      if ((bits_[at + bit / 64] >> bit % 64 & 1) != 0) {
        count(at, -1);
      } else {
        for (std::size_t w = 0; w < words_; ++w) bits_[kept++] = bits_[at + w];
      }
    }
    bits_.resize(kept);
  }

 private:
  void count(std::size_t at, int change) {
    for (std::size_t w = 0; w < words_; ++w) {
      for (Word set = bits_[at + w]; set != 0; set &= set - 1)
        counts_[64 * w + std::countr_zero(set)] += change;
    }
  }

  std::size_t words_;
  std::vector<Word> bits_;
  std::vector<int> counts_;
};

// `same_steps` and `same_pairs` of the sample differ in no bit of the mask.
double cost_of(const OwnershipSample& sample, double same_steps, double same_pairs, double ranks,
               double least_imbalance = 1) {
  // A transition that leaves its rank costs this much more than one that stays.
  constexpr double penalty = 1.5;
  // Over a whole search, the classes are more than the sample shows at one time.
  constexpr double optimism = 2;
  const auto share = [&](double count, const std::vector<Word>& all) {
    return (count + 1) / (static_cast<double>(all.size()) / sample.words + 1);
  };
  const double cut = (1 - share(same_steps, sample.steps)) * (1 - 1 / ranks);
  // Two states fall into one class with a chance of one in the number of classes. Hashing n equal
  // classes gives the fullest of p ranks about 1 + sqrt(2 p log p / n) shares.
  const double classes = optimism / share(same_pairs, sample.pairs);
  const double imbalance = 1 + std::sqrt(2 * (ranks - 1) * std::log(ranks) / classes);
  return (1 + penalty * cut) * std::max(imbalance, least_imbalance);
}

}  // namespace

double cost_of(const Ownership& ownership, const OwnershipSample& sample, int ranks,
               double least_imbalance) {
  const auto same_among = [&](const std::vector<Word>& differences) {
    double count = 0;
    for (std::size_t at = 0; at < differences.size(); at += sample.words) {
      Word parted = 0;
      for (int w = 0; w < sample.words; ++w) parted |= differences[at + w] & ownership.mask()[w];
      count += parted == 0 ? 1 : 0;
    }
    return count;
  };
  return cost_of(sample, same_among(sample.steps), same_among(sample.pairs), ranks,
                 least_imbalance);
}

Ownership choose_ownership(const OwnershipSample& sample, int ranks) {
  const std::size_t bits = std::size_t{64} * sample.words;
  Differences steps(sample.words, sample.steps), pairs(sample.words, sample.pairs);
  // A bit that never varies in the sample costs nothing, and may be the top of a counter.
  std::vector<Word> mask(sample.words);
  const auto take = [&](std::size_t bit) { mask[bit / 64] |= Word{1} << bit % 64; };
  for (std::size_t bit = 0; bit < bits; ++bit) {
    if (pairs.counts()[bit] + steps.counts()[bit] == 0) take(bit);
  }
  std::vector<Word> best_mask = mask;
  for (double least_cost = infinity; pairs.size() > 0;) {
    const auto merit = [&](std::size_t bit) {
      return -std::log(1 - pairs.counts()[bit] / (pairs.size() + 1)) / (steps.counts()[bit] + 1);
    };
    std::size_t best = 0;
    for (std::size_t bit = 1; bit < bits; ++bit) best = merit(bit) > merit(best) ? bit : best;
    take(best);
    pairs.drop_those_with(best);
    steps.drop_those_with(best);
    const double cost = cost_of(sample, steps.size(), pairs.size(), ranks);
    if (cost < least_cost) std::tie(least_cost, best_mask) = std::pair{cost, mask};
  }
  return {std::move(best_mask), ranks};
}

}  // namespace dist::markov
