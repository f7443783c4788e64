#include "bench/cores.hpp"

#include <algorithm>
#include <map>

#include "base/machine.hpp"
#include "base/processors.hpp"
#include "parallel/collective/allgather.hpp"
#include "parallel/collective/allreduce.hpp"

namespace dist::bench {

cpu_set_t node_processors(Comm& comm) {
  const std::vector<cpu_set_t> masks = allgather(comm, own_processors());
  cpu_set_t node{};
  for (int rank = 0; rank < comm.size(); ++rank) {
    if (comm.node(rank) == comm.node(comm.rank())) CPU_OR(&node, &node, &masks[rank]);
  }
  return node;
}

bool ranks_outnumber_cores(Comm& comm) {
  const cpu_set_t mine = own_processors();
  const cpu_set_t node = node_processors(comm);
  // physical_cores() counts among this rank's processors; the node's are taken to be alike.
  const int cores = physical_cores() * CPU_COUNT(&node) / std::max(CPU_COUNT(&mine), 1);
  return allreduce(comm, comm.ranks_on_my_node() - cores, Max{}) > 0;
}

// A rank keeps the core that it is on, which is likely to be idle otherwise, unless a lower rank
// has it.
Pinning::Pinning(Comm& comm) : before_(own_processors()) {
  const cpu_set_t node = node_processors(comm);
  const std::vector<int> current = allgather(comm, core_of(sched_getcpu()));
  std::map<int, cpu_set_t> free;
  for (int processor = 0; processor < CPU_SETSIZE; ++processor) {
    if (CPU_ISSET(processor, &before_)) CPU_SET(processor, &free[core_of(processor)]);
  }
  if (!CPU_EQUAL(&node, &before_) || std::ssize(free) < comm.ranks_on_my_node()) return;

  for (int rank = 0; rank <= comm.rank(); ++rank) {
    if (comm.node(rank) != comm.node(comm.rank())) continue;
    const auto core = free.contains(current[rank]) ? free.find(current[rank]) : free.begin();
    if (rank == comm.rank()) sched_setaffinity(0, sizeof core->second, &core->second);
    free.erase(core);
  }
}

}  // namespace dist::bench
