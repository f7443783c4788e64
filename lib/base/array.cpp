#include "base/array.hpp"

#include <sys/mman.h>

#include <cstring>
#include <new>

#include "base/pages.hpp"

namespace dist {
namespace {

bool is_mapped(std::size_t bytes) { return bytes >= huge_page / 4; }

}  // namespace

Pages::~Pages() {
  if (is_mapped(bytes_)) {
    unmap_huge_pages(start_, bytes_);
  } else {
    ::operator delete(start_);
  }
}

void Pages::grow_to(std::size_t least_bytes, bool has_headroom) {
  const std::size_t roomy = is_mapped(4 * bytes_) ? bytes_ + bytes_ / 4 : 4 * bytes_ + 256;
  std::size_t bytes = std::max(least_bytes, has_headroom ? roomy : 0);
  if (is_mapped(bytes) || (has_headroom && is_mapped(4 * bytes_))) bytes = whole_pages(bytes);
  if (is_mapped(bytes_)) {
    void* moved = mremap(start_, bytes_, bytes, MREMAP_MAYMOVE);
    if (moved == MAP_FAILED) throw std::bad_alloc();
    start_ = moved;
    bytes_ = bytes;
    return;
  }
  Pages larger;
  larger.start_ = is_mapped(bytes) ? map_huge_pages(bytes) : ::operator new(bytes);
  larger.bytes_ = bytes;
  if (bytes_ > 0) std::memcpy(larger.start_, start_, bytes_);
  *this = std::move(larger);
}

}  // namespace dist
