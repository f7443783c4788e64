#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "base/index.hpp"

namespace dist::markov {

// Numbers well-mixed hashes in the order in which they first come.
class NameTable {
 public:
  Index number_of(std::uint64_t name) {
    Index& place = place_of(name);
    if (place >= 0) return place;
    const Index number = place = static_cast<Index>(names_.size());
    names_.push_back(name);
    if (2 * names_.size() > places_.size()) {
      places_.assign(4 * places_.size(), -1);
      for (Index known = 0; known <= number; ++known) place_of(names_[known]) = known;
    }
    return number;
  }
  std::span<const std::uint64_t> names() const { return names_; }

 private:
  Index& place_of(std::uint64_t name) {
    for (std::uint64_t probe = name;; ++probe) {
      Index& place = places_[probe & (places_.size() - 1)];
      if (place < 0 || names_[place] == name) return place;
    }
  }

  std::vector<std::uint64_t> names_;
  std::vector<Index> places_ = std::vector<Index>(16, -1);
};

}  // namespace dist::markov
