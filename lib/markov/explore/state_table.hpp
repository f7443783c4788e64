#pragma once

#include "base/buffer.hpp"
#include "base/random.hpp"
#include "markov/explore/system.hpp"

namespace dist::markov {

inline std::uint64_t hash_of(const Word* state, int words) {
  std::uint64_t hash = scramble(state[0]);
  for (int k = 1; k < words; ++k) hash = scramble(hash + state[k]);
  return hash;
}

// Finds a state's number by its hash, with linear probing. The states themselves are kept
// elsewhere. An entry holds the hash's upper half, which also gives its place, so growing reads no
// state and runs through both tables in order.
class StateTable {
 public:
  StateTable() { entries_.assign(std::size_t{1} << (32 - shift_), Entry{}); }

  std::int64_t bytes() const { return std::ssize(entries_) * std::int64_t{sizeof(Entry)}; }
  void prefetch(std::uint64_t hash) const { __builtin_prefetch(&entries_[tag_of(hash) >> shift_]); }

  // Makes room for this many calls of find_or_add.
  void reserve_more(std::size_t count) { reserve(size_ + count); }
  void reserve(std::size_t total) {
    while (shift_ > 0 && 8 * total > 5 * entries_.size()) grow();
  }

  // Returns the number for which is_same(number) holds, or else stores and returns add().
  template <class IsSame, class Add>
  Index find_or_add(std::uint64_t hash, const IsSame& is_same, const Add& add) {
    const std::uint32_t tag = tag_of(hash);
    const std::size_t last = entries_.size() - 1;
    for (std::size_t place = tag >> shift_;; place = (place + 1) & last) {
      Entry& entry = entries_[place];
      if (entry.tag == tag && is_same(entry.number)) return entry.number;
      if (entry.tag != 0) continue;
      ++size_;
      entry = {tag, add()};
      return entry.number;
    }
  }

 private:
  struct Entry {
    std::uint32_t tag;  // 0 in an empty entry
    Index number;
  };

  static std::uint32_t tag_of(std::uint64_t hash) { return (hash >> 32) | 1; }

  void grow() {
    Buffer<Entry> larger;
    larger.assign(2 * entries_.size(), Entry{});
    --shift_;
    const std::size_t last = larger.size() - 1;
    for (const Entry entry : entries_) {
      if (entry.tag == 0) continue;
      std::size_t place = entry.tag >> shift_;
      while (larger[place].tag != 0) place = (place + 1) & last;
      larger[place] = entry;
    }
    entries_.swap(larger);
  }

  int shift_ = 22;
  std::size_t size_ = 0;
  Buffer<Entry> entries_;
};

}  // namespace dist::markov
