#pragma once

#include <cstdint>
#include <limits>

namespace dist {

// Numbers states in a whole model, and rows and transitions within one rank.
using Index = std::int32_t;
inline constexpr std::int64_t max_index = std::numeric_limits<Index>::max();

// The numbers first, ..., last - 1, for a range-based loop.
struct Indices {
  struct Iterator {
    Index at;
    Index operator*() const { return at; }
    void operator++() { ++at; }
    bool operator!=(Iterator end) const { return at < end.at; }
  };

  Index first = 0;
  Index last = 0;

  Iterator begin() const { return {first}; }
  Iterator end() const { return {last}; }
  Index size() const { return last - first; }
};

}  // namespace dist
