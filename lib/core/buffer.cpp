#include "core/buffer.hpp"

#include <sys/mman.h>

#include <cstdint>

namespace dist {
namespace {

constexpr std::align_val_t cache_line{64};
constexpr std::size_t huge_page = std::size_t{2} << 20;

std::size_t whole_pages(std::size_t bytes) { return (bytes + huge_page - 1) & ~(huge_page - 1); }

}  // namespace

void* allocate_array(std::size_t bytes, bool on_huge_pages) {
  if (!on_huge_pages) return ::operator new(bytes, cache_line);

  // Map a page too many, and trim both ends, so that the array starts on a huge page.
  const std::size_t length = whole_pages(bytes);
  void* mapping =
      mmap(nullptr, length + huge_page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (mapping == MAP_FAILED) throw std::bad_alloc();
  const auto address = reinterpret_cast<std::uintptr_t>(mapping);
  const std::size_t lead = whole_pages(address) - address;
  std::byte* array = static_cast<std::byte*>(mapping) + lead;
  if (lead > 0) munmap(mapping, lead);
  munmap(array + length, huge_page - lead);
  madvise(array, length, MADV_HUGEPAGE);
  return array;
}

void release_array(void* array, std::size_t bytes, bool on_huge_pages) noexcept {
  if (on_huge_pages) {
    munmap(array, whole_pages(bytes));
  } else {
    ::operator delete(array, cache_line);
  }
}

}  // namespace dist
