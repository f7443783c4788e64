#pragma once

#include <cstddef>
#include <new>
#include <utility>
#include <vector>

namespace dist {

void* allocate_array(std::size_t bytes);
void release_array(void* array, std::size_t bytes) noexcept;

template <class T>
struct ArrayAllocator {
  using value_type = T;

  ArrayAllocator() = default;
  template <class U>
  ArrayAllocator(const ArrayAllocator<U>& /*other*/) {}

  T* allocate(std::size_t count) { return static_cast<T*>(allocate_array(count * sizeof(T))); }
  void deallocate(T* array, std::size_t count) { release_array(array, count * sizeof(T)); }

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
using Buffer = std::vector<T, ArrayAllocator<T>>;

}  // namespace dist
