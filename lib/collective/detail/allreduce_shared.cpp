// The allreduce through shared memory. Within a node it folds in rank order.

#include "collective/broadcast.hpp"
#include "collective/detail/allreduces.hpp"
#include "collective/detail/workspace.hpp"

namespace dist::detail {
namespace {

// While the other ranks' arrays add up to no more than this, a rank folds all of them itself,
// which saves a step.
constexpr std::size_t fold_everything_bytes = 16 << 10;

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

Levels& levels_of(Comm& comm) {
  std::optional<Levels>& levels = Workspace::of(comm).levels;
  if (!levels) levels = find_levels(comm);
  return *levels;
}

// result = the fold over all ranks of the bytes from `offset` in their buffers. This rank's are
// read from `mine` instead, which must not be `result`.
void fold_buffers(const Folding& call, const Window& window, std::size_t offset, ConstBytes mine,
                  Bytes result) {
  const auto operand = [&](int rank) {
    return rank == call.comm.rank() ? mine : window.await(call.comm, rank).subspan(offset);
  };
  ConstBytes so_far = operand(0);
  for (int rank = 1; rank < call.comm.size(); ++rank) {
    call.reduction.fold(so_far, operand(rank), result);
    so_far = result;
  }
}

void fold_everything(const Folding& call, Window& window) {
  call.comm.count_sent(call.in.size());
  const Bytes mine = window.next();
  copy_bytes(call.in, mine);
  window.publish(call.comm, call.in.size());
  fold_buffers(call, window, 0, mine, call.out);
}

// The array goes by in chunks of one part for each rank. In a step, a rank's buffer holds the
// others' parts of this chunk, for them to fold, and its own part of the last chunk, folded.
void fold_parts(const Folding& call, Window& window) {
  Comm& comm = call.comm;
  const std::size_t bytes = call.in.size();
  const std::size_t item = call.reduction.item_size;
  const std::size_t ranks = comm.size();
  const std::size_t part_bytes =
      std::min(Window::capacity / item / ranks, (bytes / item + ranks - 1) / ranks) * item;
  const std::size_t chunk_bytes = part_bytes * ranks;
  const auto part = [&](auto array, std::size_t chunk, int rank) {
    const std::size_t begin = std::min(chunk + rank * part_bytes, bytes);
    return array.subspan(begin, std::min(part_bytes, bytes - begin));
  };
  comm.count_sent(bytes);

  for (std::size_t chunk = 0; chunk < bytes + chunk_bytes; chunk += chunk_bytes) {
    for (int step = 1; step < comm.size(); ++step) {
      const int other = comm.rank_around(step);
      copy_bytes(part(call.in, chunk, other), window.next().subspan(other * part_bytes));
    }
    window.publish(comm, bytes);
    for (int step = 1; step < comm.size(); ++step) {
      const int other = comm.rank_around(step);
      const ConstBytes theirs = window.await(comm, other);
      if (chunk == 0) continue;
      const Bytes finished = part(call.out, chunk - chunk_bytes, other);
      copy_bytes(theirs.subspan(other * part_bytes, finished.size()), finished);
    }
    const std::size_t offset = comm.rank() * part_bytes;
    const ConstBytes mine = part(call.in, chunk, comm.rank());
    const Bytes folded = window.next().subspan(offset, mine.size());
    fold_buffers(call, window, offset, mine, folded);
    copy_bytes(folded, part(call.out, chunk, comm.rank()));
  }
}

bool fits(const Folding& call, const Levels& levels) {
  return levels.window && call.reduction.item_size * call.comm.size() <= Window::capacity;
}

void allreduce_in_node(const Folding& call, Levels& levels) {
  if (call.comm.size() == 1) return copy_bytes(call.in, call.out);
  if (!fits(call, levels)) return allreduce_by_messages(call);
  if (call.in.size() * (call.comm.size() - 1) <= fold_everything_bytes) {
    fold_everything(call, *levels.window);
  } else {
    fold_parts(call, *levels.window);
  }
}

void broadcast_in_node(Comm& node, Bytes data, std::optional<Window>& window) {
  if (!window) return broadcast_bytes(node, data, 0);
  const bool leads = node.rank() == 0;
  if (leads) node.count_sent(data.size());
  for (std::size_t begin = 0; begin < data.size(); begin += Window::capacity) {
    const Bytes chunk = data.subspan(begin, std::min(Window::capacity, data.size() - begin));
    if (leads) copy_bytes(chunk, window->next());
    window->publish(node, data.size());
    for (int rank = 0; rank < node.size(); ++rank) {
      const ConstBytes theirs = window->await(node, rank);
      if (rank == 0 && !leads) copy_bytes(theirs.first(chunk.size()), chunk);
    }
  }
}

}  // namespace

void allreduce_shared(const Folding& call) {
  if (call.comm.node_count() == call.comm.size()) return allreduce_by_messages(call);
  Levels& levels = levels_of(call.comm);
  if (!levels.node) return allreduce_in_node(call, levels);
  if (!levels.nodes_in_rank_order && !call.reduction.commutative)
    return allreduce_by_messages(call);

  allreduce_in_node({*levels.node, call.in, call.out, call.reduction}, levels);
  if (levels.leaders) allreduce_by_messages({*levels.leaders, call.out, call.out, call.reduction});
  broadcast_in_node(*levels.node, call.out, levels.window);
}

bool try_allreduce_in_one_window(const Folding& call) {
  if (call.comm.node_count() > 1) return false;
  Levels& levels = levels_of(call.comm);
  if (!fits(call, levels)) return false;
  allreduce_in_node(call, levels);
  return true;
}

}  // namespace dist::detail
