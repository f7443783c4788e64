#pragma once

#include <cstddef>
#include <new>
#include <utility>
#include <vector>

#include "base/pages.hpp"

namespace dist {

enum class Storage { heap, pool, mapping };
void* allocate_array(std::size_t bytes, Storage storage);
void release_array(void* array, std::size_t bytes, Storage storage) noexcept;

template <class T, std::size_t pooled_from, std::size_t mapped_from>
struct ArrayAllocator {
  using value_type = T;
  template <class U>
  struct rebind {
    using other = ArrayAllocator<U, pooled_from, mapped_from>;
  };

  ArrayAllocator() = default;
  template <class U>
  ArrayAllocator(const ArrayAllocator<U, pooled_from, mapped_from>& /*other*/) {}

  T* allocate(std::size_t count) {
    return static_cast<T*>(allocate_array(count * sizeof(T), storage_of(count)));
  }
  void deallocate(T* array, std::size_t count) {
    release_array(array, count * sizeof(T), storage_of(count));
  }
  static Storage storage_of(std::size_t count) {
    if (count * sizeof(T) >= mapped_from) return Storage::mapping;
    return count * sizeof(T) >= pooled_from ? Storage::pool : Storage::heap;
  }

  // Default-initialises, so that resize() touches no page before its first real write.
  template <class U>
  void construct(U* place) {
    ::new (static_cast<void*>(place)) U;
  }

  bool operator==(const ArrayAllocator&) const = default;
};

// A vector for bulk data: aligned to a cache line, on huge pages when large, and left
// uninitialised by resize(n). Use assign(n, 0) for zeros.
template <class T>
using Buffer = std::vector<T, ArrayAllocator<T, std::size_t{512} << 10, std::size_t{512} << 10>>;

// The same for the many working arrays of an algorithm. Up to a larger size they share huge pages,
// so that none is rounded up to one, and each can take the place of one that was freed.
template <class T>
using Scratch = std::vector<T, ArrayAllocator<T, std::size_t{128} << 10, largest_pooled>>;

}  // namespace dist
