#include "base/array.hpp"

#include <sys/mman.h>

#include <cstring>
#include <new>

namespace dist::explore {
namespace {

constexpr std::size_t huge_page = std::size_t{2} << 20;

bool is_mapped(std::size_t bytes) { return bytes >= huge_page; }

}  // namespace

Pages::~Pages() {
  if (is_mapped(bytes_)) {
    munmap(start_, bytes_);
  } else {
    ::operator delete(start_);
  }
}

void Pages::grow_to(std::size_t least_bytes) {
  std::size_t bytes = std::max({least_bytes, bytes_ * 4, std::size_t{256}});
  if (is_mapped(bytes))
    bytes = (std::max(least_bytes, bytes_ + bytes_ / 4) + huge_page - 1) / huge_page * huge_page;

  if (is_mapped(bytes_)) {
    void* moved = mremap(start_, bytes_, bytes, MREMAP_MAYMOVE);
    if (moved == MAP_FAILED) throw std::bad_alloc();
    start_ = moved;
    bytes_ = bytes;
    return;
  }
  Pages larger;
  void* start = is_mapped(bytes) ? mmap(nullptr, bytes, PROT_READ | PROT_WRITE,
                                        MAP_PRIVATE | MAP_ANONYMOUS, -1, 0)
                                 : ::operator new(bytes);
  if (start == MAP_FAILED) throw std::bad_alloc();
  larger.start_ = start;
  larger.bytes_ = bytes;
  if (is_mapped(bytes)) madvise(start, bytes, MADV_HUGEPAGE);
  if (bytes_ > 0) std::memcpy(start, start_, bytes_);
  *this = std::move(larger);
}

}  // namespace dist::explore
