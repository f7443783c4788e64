#pragma once

#include <cstdint>
#include <vector>

#include "base/buffer.hpp"
#include "base/index.hpp"

namespace dist::markov {

// Bounds on what a path has spent, in whole units. A layer is what all counters show, as a
// mixed-radix number in which the first changes fastest. A run starts in layer 0, and no step leads
// to a lower one.
struct Budget {
  struct Counter {
    std::int64_t least = 0;  // at which the target counts
    std::int64_t top = 0;
    bool is_limit = true;  // a path that passes `top` has failed; otherwise the counter stays there
  };
  using Price = std::vector<std::int64_t>;  // for each counter

  std::vector<Counter> counters;
  std::vector<Price> prices;  // those of this rank's rows, each once
  Buffer<Index> price_of;     // for each row

  // This is also the number of the layer of the paths that have failed.
  std::int64_t layers() const { return stride(counters.size()); }
  std::int64_t stride(std::size_t counter) const;
  std::int64_t after(std::int64_t layer, Index price) const;
  // How far a price leads where no counter stops it; 0 if it can never be paid.
  std::int64_t reach(Index price) const;
  // A bit for each counter that is below its least. Layers that agree in it have the same target,
  // and the same free rows, which are those that stay in the layer.
  unsigned lacking(std::int64_t layer) const;
};

}  // namespace dist::markov
