#pragma once

#include <algorithm>
#include <cstdint>

namespace dist {

// The items begin, ..., end - 1.
struct Range {
  std::int64_t begin = 0;
  std::int64_t end = 0;

  std::int64_t size() const { return end - begin; }
  bool contains(std::int64_t item) const { return begin <= item && item < end; }
  bool operator==(const Range&) const = default;
};

// Block `part` of `items` cut into `parts` blocks whose sizes differ by at most one. With fewer
// items than parts, the last blocks are empty.
constexpr Range block_of(std::int64_t items, int part, int parts) {
  const auto start = [&](std::int64_t k) {
    return k * (items / parts) + std::min(k, items % parts);
  };
  return {start(part), start(part + 1)};
}

}  // namespace dist
