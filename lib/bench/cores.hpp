#pragma once

#include <sched.h>

#include "parallel/comm/comm.hpp"

namespace dist::bench {

// Collective. The union of the affinity masks of this node's ranks.
cpu_set_t node_processors(Comm& comm);

// Collective. Whether any node has more ranks than physical cores.
bool ranks_outnumber_cores(Comm& comm);

// While it lives, ranks that the launcher left unbound have a core each, if there are enough. The
// scheduler can leave two spinning ranks on one core for seconds, at a thousand times the latency.
class Pinning {
 public:
  explicit Pinning(Comm& comm);  // collective
  Pinning(const Pinning&) = delete;
  Pinning& operator=(const Pinning&) = delete;
  ~Pinning() { sched_setaffinity(0, sizeof before_, &before_); }

 private:
  cpu_set_t before_;
};

}  // namespace dist::bench
