#pragma once

// Every allreduce algorithm, as X(NAME, whether its operator must commute). The enum, the dispatch,
// the benchmark and the tests all follow from this list. NAME is implemented in collective/detail/
// by `void allreduce_NAME(const Folding&)`. docs/collectives.md gives each one's cost.
#define DIST_ALLREDUCES(X)   \
  X(reduce_broadcast, false) \
  X(at_root, false)          \
  X(hypercube, false)        \
  X(elimination, false)      \
  X(rank_order, false)       \
  X(ring, true)              \
  X(rabenseifner, false)     \
  X(shared, false)
