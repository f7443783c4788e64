#include "base/pages.hpp"

#include <sys/mman.h>

#include <algorithm>
#include <cstdint>
#include <map>
#include <mutex>
#include <new>
#include <utility>
#include <vector>

#include "base/machine.hpp"

namespace dist {
namespace {

// One mapping of the pool. It gives out the first gap that fits, so pages at its end stay
// untouched.
class Region {
 public:
  static constexpr std::size_t size = 4 * largest_pooled;

  Region() : start_(static_cast<std::byte*>(map_huge_pages(size))) {}
  Region(const Region&) = delete;
  ~Region() { unmap_huge_pages(start_, size); }

  void* take(std::size_t bytes) {
    std::byte* gap = start_;
    for (const auto& [first, length] : parts_) {
      if (gap + bytes <= first) break;
      gap = first + length;
    }
    return gap + bytes <= start_ + size ? parts_.emplace(gap, bytes).first->first : nullptr;
  }
  bool release(void* part) { return parts_.erase(static_cast<std::byte*>(part)) > 0; }
  bool is_unused() const { return parts_.empty(); }

 private:
  std::byte* start_;
  std::map<std::byte*, std::size_t> parts_;
};

std::mutex pool_mutex;
std::vector<Region*>& regions() {
  static auto* const all = new std::vector<Region*>;  // outlives arrays in static objects
  return *all;
}

// Under a cgroup's limit a mapping succeeds, and the kernel kills the process that fills it.
void require_room(std::size_t bytes) {
  // Asking takes a small part of the time that filling this much does.
  constexpr std::size_t worth_asking = std::size_t{16} << 20;
  if (bytes >= worth_asking && std::cmp_greater(bytes, available_memory())) throw std::bad_alloc();
}

}  // namespace

void* map_huge_pages(std::size_t bytes) {
  require_room(bytes);
  // Map a page too many, and trim both ends, so that the array starts on a huge page.
  const std::size_t length = whole_pages(bytes);
  void* mapping =
      mmap(nullptr, length + huge_page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (mapping == MAP_FAILED) throw std::bad_alloc();
  const auto address = reinterpret_cast<std::uintptr_t>(mapping);
  const std::size_t lead = whole_pages(address) - address;
  std::byte* start = static_cast<std::byte*>(mapping) + lead;
  if (lead > 0) munmap(mapping, lead);
  munmap(start + length, huge_page - lead);
  madvise(start, length, MADV_HUGEPAGE);
  return start;
}

void unmap_huge_pages(void* start, std::size_t bytes) noexcept {
  munmap(start, whole_pages(bytes));
}

void* take_from_pool(std::size_t bytes) {
  // An odd number of cache lines keeps arrays of one size out of each other's cache sets.
  constexpr std::size_t line = 64;
  bytes = ((bytes + line - 1) / line | 1) * line;
  const std::scoped_lock lock(pool_mutex);
  for (Region* region : regions()) {
    if (void* part = region->take(bytes)) return part;
  }
  regions().reserve(regions().size() + 1);
  return regions().emplace_back(new Region)->take(bytes);
}

void return_to_pool(void* start) noexcept {
  const std::scoped_lock lock(pool_mutex);
  const auto region =
      std::ranges::find_if(regions(), [&](Region* holder) { return holder->release(start); });
  if (!(*region)->is_unused()) return;
  delete *region;
  regions().erase(region);
}

}  // namespace dist
