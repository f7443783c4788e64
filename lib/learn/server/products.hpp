#pragma once

#include <cstdint>
#include <span>

namespace dist::ps {

inline constexpr std::int64_t product_tile = 8;

// Adds the outer product of each row with itself to the upper triangle of `sums`, and to some of
// the lower. `width` is a multiple of product_tile.
void add_outer_products(std::span<const double> rows, std::int64_t width, std::span<double> sums);

}  // namespace dist::ps
