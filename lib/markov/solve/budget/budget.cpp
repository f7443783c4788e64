#include "markov/solve/budget/budget.hpp"

#include <algorithm>

namespace dist::markov {

std::int64_t Budget::stride(std::size_t counter) const {
  std::int64_t product = 1;
  for (std::size_t k = 0; k < counter; ++k) product *= counters[k].top + 1;
  return product;
}

std::int64_t Budget::after(std::int64_t layer, Index price) const {
  if (layer == layers()) return layer;
  std::int64_t next = 0, weight = 1;
  for (std::size_t k = 0; k < counters.size(); ++k) {
    const std::int64_t top = counters[k].top, spent = layer % (top + 1) + prices[price][k];
    if (spent > top && counters[k].is_limit) return layers();
    next += weight * std::min(spent, top);
    weight *= top + 1;
    layer /= top + 1;
  }
  return next;
}

std::int64_t Budget::reach(Index price) const { return after(0, price) % layers(); }

unsigned Budget::lacking(std::int64_t layer) const {
  unsigned bits = 0;
  for (std::size_t k = 0; k < counters.size(); ++k) {
    if (layer % (counters[k].top + 1) < counters[k].least) bits |= 1U << k;
    layer /= counters[k].top + 1;
  }
  return bits;
}

}  // namespace dist::markov
