// The allreduce through shared memory. Within a node it folds in rank order.

#include <array>
#include <numeric>

#include "parallel/collective/broadcast.hpp"
#include "parallel/collective/detail/allreduces.hpp"
#include "parallel/collective/detail/workspace.hpp"
#include "parallel/collective/in_window.hpp"

namespace dist::detail {
namespace {

// Up to this length, each rank folds all the arrays itself, which saves a step.
constexpr std::size_t fold_everything_bytes = 1 << 10;

void fold_everything(const Folding& call, Window& window) {
  call.comm.count_sent(call.in.size());
  window.publish(call.comm, call.in.size(), call.in);
  // Not read back from the window, whose lines the others are taking.
  ConstBytes mine = call.in;
  std::array<std::byte, fold_everything_bytes> saved;
  if (call.comm.rank() > 1 && mine.data() == call.out.data()) {
    copy_bytes(mine, saved);
    mine = saved;
  }
  const auto operand = [&](int rank) -> ConstBytes {
    return rank == call.comm.rank() ? mine : window.await(call.comm, rank);
  };
  fold_ranks(call, operand, call.out);
}

// The array goes by in chunks of one part for each rank. A rank leaves the others' parts in its
// buffer, and two steps later finds them there folded. So a cache line is always written by the
// core that has just read it, which halves the traffic between cores.
class Pipeline {
 public:
  Pipeline(const Folding& call, Window& window) : call_(call), window_(window) {
    const std::size_t item = call.reduction.item_size;
    const std::size_t ranks = call.comm.size();
    const std::size_t most = Window::capacity / (ranks - 1) / item;
    const std::size_t even = (call.in.size() / item + ranks - 1) / ranks;
    // Whole cache lines, if there is room for that.
    const std::size_t unit = most >= Window::line ? Window::line / std::gcd(Window::line, item) : 1;
    part_bytes_ = std::min(most / unit, (even + unit - 1) / unit) * unit * item;
    chunks_ = (call.in.size() + part_bytes_ * ranks - 1) / (part_bytes_ * ranks);
  }

  void run() {
    call_.comm.count_sent(call_.in.size());
    for (std::size_t chunk = 0; chunk <= chunks_; ++chunk) {
      refill(chunk);
      window_.publish(call_.comm, call_.in.size());
      fold_own_part(chunk);
    }
    refill(chunks_ + 1);
  }

 private:
  // Empty past the end.
  template <class Byte>
  std::span<Byte> part(std::span<Byte> array, std::size_t chunk, int rank) const {
    const std::size_t begin =
        std::min((chunk * call_.comm.size() + rank) * part_bytes_, array.size());
    return array.subspan(begin, std::min(part_bytes_, array.size() - begin));
  }

  Bytes slot(Bytes buffer, int owner, int folder) const {
    return Window::aligned(buffer).subspan((folder < owner ? folder : folder - 1) * part_bytes_);
  }

  void refill(std::size_t chunk) {
    for (int step = 1; step < call_.comm.size(); ++step) {
      const int folder = call_.comm.rank_around(step);
      const Bytes mine = slot(window_.next(), call_.comm.rank(), folder);
      if (chunk >= 2) {
        const Bytes finished = part(call_.out, chunk - 2, folder);
        copy_bytes(mine.first(finished.size()), finished);
      }
      copy_bytes(part(call_.in, chunk, folder), mine);
    }
  }

  void fold_own_part(std::size_t chunk) {
    const int me = call_.comm.rank();
    const ConstBytes mine = part(call_.in, chunk, me);
    const auto theirs = [&](int rank) {
      return slot(window_.await(call_.comm, rank), rank, me).first(mine.size());
    };
    const Bytes folded = theirs(me == 0 ? 1 : 0);
    fold_ranks(call_, [&](int rank) { return rank == me ? mine : theirs(rank); }, folded);
    for (int rank = 0; rank < call_.comm.size(); ++rank) {
      copy_bytes(folded, rank == me ? part(call_.out, chunk, me) : theirs(rank));
    }
  }

  const Folding& call_;
  Window& window_;
  std::size_t part_bytes_;
  std::size_t chunks_;
};

bool fits(const Folding& call, const Levels& levels) {
  return levels.window && call.reduction.item_size * call.comm.size() <= Window::capacity;
}

void allreduce_in_node(const Folding& call, Levels& levels) {
  if (call.comm.size() == 1) return copy_bytes(call.in, call.out);
  if (!fits(call, levels)) return allreduce_by_messages(call);
  if (call.in.size() <= fold_everything_bytes) {
    fold_everything(call, *levels.window);
  } else {
    Pipeline(call, *levels.window).run();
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
  if (!levels.window) return broadcast_bytes(*levels.node, call.out, 0);
  broadcast_in_window(*levels.node, *levels.window, call.out, 0);
}

bool try_allreduce_in_one_window(const Folding& call) {
  if (call.comm.node_count() > 1) return false;
  Levels& levels = levels_of(call.comm);
  if (!fits(call, levels)) return false;
  allreduce_in_node(call, levels);
  return true;
}

}  // namespace dist::detail
