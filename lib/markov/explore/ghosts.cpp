#include "markov/explore/ghosts.hpp"

#include <fmt/core.h>

#include "base/units.hpp"
#include "parallel/collective/agree.hpp"
#include "parallel/collective/allgather.hpp"

namespace dist::explore {

Blocks::Blocks(Comm& comm, std::int64_t own_states) : first_{0} {
  for (const std::int64_t count : allgather(comm, own_states)) {
    if (first_.back() + count > mdp::max_index) {
      throw AgreedError(InputError(
          "", fmt::format("over {} states would have to be numbered", format_count(mdp::max_index)),
          "make the model smaller"));
    }
    first_.push_back(static_cast<Index>(first_.back() + count));
  }
}

void make_ghosts(Comm& comm, const Blocks& blocks, Graph& graph) {
  if (comm.size() == 1) return;
  const Range own{blocks.first(comm.rank()), blocks.first(comm.rank() + 1)};
  std::vector<Index> remote;
  for (const Index state : graph.next) {
    if (!own.contains(state)) remote.push_back(state);
  }
  std::ranges::sort(remote);
  remote.erase(std::ranges::unique(remote).begin(), remote.end());

  const auto ghost_of = [&](Index state) {
    const auto place = std::ranges::lower_bound(remote, state) - remote.begin();
    return graph.states() + static_cast<Index>(place);
  };
  for (Index& next : graph.next) {
    next = own.contains(next) ? static_cast<Index>(next - own.begin) : ghost_of(next);
  }
  for (int rank = 0; rank <= comm.size(); ++rank) {
    graph.first_ghost.push_back(ghost_of(blocks.first(rank)));
  }
  std::vector<std::vector<Index>> wanted(comm.size());
  for (const Index state : remote) {
    const int owner = blocks.owner(state);
    wanted[owner].push_back(state - blocks.first(owner));
  }
  graph.read_by = all_to_all(comm, std::move(wanted));
}

}  // namespace dist::explore
