#include "parallel/collective/in_window.hpp"

#include <algorithm>

namespace dist::detail {
namespace {

// Small enough for a chunk to stay in the cache between the rank that writes and those that read.
constexpr std::size_t chunk_bytes = 64 << 10;

// A short chunk shares the cache line of its flag. A long one is aligned, without which memcpy runs
// twenty times slower on some AMD processors.
Bytes place_in(Bytes buffer, std::size_t size) {
  constexpr std::size_t longest_unaligned = 1 << 10;
  return (size <= longest_unaligned ? buffer : Window::aligned(buffer)).first(size);
}

void post(Comm& node, Window& window, std::size_t length, ConstBytes chunk) {
  const Bytes place = place_in(window.next(), chunk.size());
  const bool is_at_flag = place.data() == window.next().data();
  if (!is_at_flag) copy_bytes(chunk, place);
  window.publish(node, length, is_at_flag ? chunk : ConstBytes{});
}

Levels find_levels(Comm& comm) {
  Levels levels;
  for (int rank = 1; rank < comm.size(); ++rank) {
    if (comm.node(rank) < comm.node(rank - 1)) levels.nodes_in_rank_order = false;
  }
  if (comm.node_count() > 1) {
    levels.node = comm.split(comm.node(comm.rank()));
    const bool leads = levels.node->rank() == 0;
    Comm peers = comm.split(leads ? 0 : 1);
    if (leads) levels.leaders = std::move(peers);
  }
  Comm& node = levels.node ? *levels.node : comm;
  if (node.size() > 1) levels.window = Window::open(node);
  return levels;
}

}  // namespace

Levels& levels_of(Comm& comm) {
  std::optional<Levels>& levels = Workspace::of(comm).levels;
  if (!levels) levels = find_levels(comm);
  return *levels;
}

void broadcast_in_window(Comm& node, Window& window, Bytes data, int root) {
  const bool is_root = node.rank() == root;
  if (is_root) node.count_sent(data.size());
  for (std::size_t begin = 0; begin < data.size(); begin += chunk_bytes) {
    const Bytes chunk = data.subspan(begin, std::min(chunk_bytes, data.size() - begin));
    post(node, window, data.size(), is_root ? chunk : Bytes{});
    for (int rank = 0; rank < node.size(); ++rank) {
      const ConstBytes theirs = place_in(window.await(node, rank), chunk.size());
      if (rank == root && !is_root) copy_bytes(theirs, chunk);
    }
  }
}

void allgather_in_window(Comm& node, Window& window, ConstBytes mine, Bytes all) {
  node.count_sent(mine.size());
  for (std::size_t begin = 0; begin < mine.size(); begin += chunk_bytes) {
    const ConstBytes chunk = mine.subspan(begin, std::min(chunk_bytes, mine.size() - begin));
    post(node, window, mine.size(), chunk);
    for (int step = 0; step < node.size(); ++step) {
      const int rank = node.rank_around(step);
      copy_bytes(step == 0 ? chunk : place_in(window.await(node, rank), chunk.size()),
                 all.subspan(rank * mine.size() + begin, chunk.size()));
    }
  }
}

}  // namespace dist::detail
