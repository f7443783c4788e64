#pragma once

#include <cstddef>
#include <new>
#include <utility>
#include <vector>

namespace dist {

void* allocate_array(std::size_t bytes, bool on_huge_pages);
void release_array(void* array, std::size_t bytes, bool on_huge_pages) noexcept;

template <class T, std::size_t huge_from>
struct ArrayAllocator {
  using value_type = T;
  template <class U>
  struct rebind {
    using other = ArrayAllocator<U, huge_from>;
  };

  ArrayAllocator() = default;
  template <class U>
  ArrayAllocator(const ArrayAllocator<U, huge_from>& /*other*/) {}

  T* allocate(std::size_t count) {
    return static_cast<T*>(allocate_array(count * sizeof(T), is_huge(count)));
  }
  void deallocate(T* array, std::size_t count) {
    release_array(array, count * sizeof(T), is_huge(count));
  }
  static bool is_huge(std::size_t count) { return count * sizeof(T) >= huge_from; }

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
using Buffer = std::vector<T, ArrayAllocator<T, std::size_t{512} << 10>>;

// The same for the many working arrays of an algorithm. Up to a larger size they come from the
// heap, where none is rounded up to a huge page and each can take the place of one that was freed.
// In a virtual machine, memory that is touched for the first time can cost more than the work.
template <class T>
using Scratch = std::vector<T, ArrayAllocator<T, std::size_t{12} << 20>>;

}  // namespace dist
