#include "base/buffer.hpp"

namespace dist {
namespace {

constexpr std::align_val_t cache_line{64};

}  // namespace

void* allocate_array(std::size_t bytes, Storage storage) {
  if (storage == Storage::heap) return ::operator new(bytes, cache_line);
  return storage == Storage::pool ? take_from_pool(bytes) : map_huge_pages(bytes);
}

void release_array(void* array, std::size_t bytes, Storage storage) noexcept {
  switch (storage) {
    case Storage::heap: ::operator delete(array, cache_line); break;
    case Storage::pool: return_to_pool(array); break;
    case Storage::mapping: unmap_huge_pages(array, bytes); break;
  }
}

}  // namespace dist
