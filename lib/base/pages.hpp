#pragma once

#include <cstddef>

namespace dist {

// Memory on huge pages. The kernel takes several times as long to hand out small ones, which can
// cost more than the work that is done in them.

inline constexpr std::size_t huge_page = std::size_t{2} << 20;

inline std::size_t whole_pages(std::size_t bytes) {
  return (bytes + huge_page - 1) & ~(huge_page - 1);
}

// A mapping of its own, which goes back to the system when it is released.
void* map_huge_pages(std::size_t bytes);
void unmap_huge_pages(void* start, std::size_t bytes) noexcept;

// Part of a mapping that the whole process shares. A part that is released serves later ones, and
// the mapping goes back with its last part.
inline constexpr std::size_t largest_pooled = std::size_t{12} << 20;
void* take_from_pool(std::size_t bytes);
void return_to_pool(void* start) noexcept;

}  // namespace dist
