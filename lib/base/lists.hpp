#pragma once

#include <span>

#include "base/buffer.hpp"
#include "base/error.hpp"
#include "base/index.hpp"

namespace dist {

// A list of items for each key, made by a counting sort.
template <class T>
class Lists {
 public:
  Lists() = default;
  // for_each(add) is called twice, and must call add(key, item) for the same items both times.
  template <class ForEach>
  Lists(Index keys, const ForEach& for_each) {
    // Counts go two places on, so that filling leaves each start in its place.
    first_.assign(keys + std::size_t{2}, 0);
    std::int64_t count = 0;
    for_each([&](Index key, const T&) {
      ++first_[key + 2];
      ++count;
    });
    if (count > std::numeric_limits<std::uint32_t>::max())
      throw InputError("", "a rank's graph outgrows 32-bit numbers", "use more ranks");
    for (Index key = 0; key < keys; ++key) first_[key + 2] += first_[key + 1];
    items_.resize(count);
    for_each([&](Index key, const T& item) { items_[first_[key + 1]++] = item; });
  }

  std::span<const T> operator[](Index key) const {
    return {items_.data() + first_[key], items_.data() + first_[key + 1]};
  }

  // Fetches the lists that come soon after that of offset + keys[place].
  void prefetch_after(std::span<const Index> keys, std::size_t place, Index offset = 0) const {
    constexpr std::size_t lead = 8;
    if (place + 2 * lead >= keys.size()) return;
    __builtin_prefetch(&first_[offset + keys[place + 2 * lead]]);
    __builtin_prefetch(items_.data() + first_[offset + keys[place + lead]]);
  }

  // Calls visit(item) for the items of each of these keys.
  template <class Visit>
  void visit_all(std::span<const Index> keys, const Visit& visit) const {
    for (std::size_t k = 0; k < keys.size(); ++k) {
      prefetch_after(keys, k);
      for (const T& item : (*this)[keys[k]]) visit(item);
    }
  }

 private:
  Scratch<std::uint32_t> first_;
  Scratch<T> items_;
};

}  // namespace dist
