#include "parallel/collective/allgather.hpp"

#include <stdexcept>

#include "parallel/collective/detail/workspace.hpp"

namespace dist {
namespace {

using detail::copy_bytes;

// Up to this total, few rounds are worth Bruck's two extra copies.
constexpr std::size_t bruck_bytes = 128 << 10;
// With no more ranks than this, the ring takes no more rounds than Bruck's algorithm.
constexpr int ring_ranks = 3;

// The result array, cut into the ranks' blocks.
struct Blocks {
  Bytes all;
  std::span<const std::size_t> offsets;

  Bytes of(int rank) const { return of(rank, rank + 1); }
  Bytes of(int first, int last) const {
    return all.subspan(offsets[first], offsets[last] - offsets[first]);
  }
};

// Puts `mine` in its place, too.
Blocks lay_out(Comm& comm, ConstBytes mine, Bytes all, std::span<const std::int64_t> counts,
               std::size_t item_size) {
  if (!counts.empty() && std::ssize(counts) != comm.size()) {
    throw std::length_error("gather: there must be a count for each rank");
  }
  std::vector<std::size_t>& offsets = detail::Workspace::of(comm).offsets;
  offsets.assign(1, 0);
  for (int rank = 0; rank < comm.size(); ++rank) {
    offsets.push_back(offsets.back() + (counts.empty() ? mine.size() : counts[rank] * item_size));
  }
  const Blocks blocks{all, offsets};
  if (offsets.back() != all.size() || blocks.of(comm.rank()).size() != mine.size()) {
    throw std::length_error("gather: the counts and the arrays' lengths differ");
  }
  copy_bytes(mine, blocks.of(comm.rank()));
  return blocks;
}

// log2 p rounds, and two more off a power of two.
void allgather_recursive_doubling(Comm& comm, const Blocks& blocks) {
  const detail::Cube cube(comm);
  const int rank = comm.rank();
  if (cube.sits_out()) {
    comm.send(blocks.of(rank), rank - 1, Tag::collective);
    return comm.recv(blocks.all, rank - 1, Tag::collective);
  }
  if (cube.stands_in()) comm.recv(blocks.of(rank + 1), rank + 1, Tag::collective);
  for (int width = 1; width < cube.corners(); width *= 2) {
    const auto held_by = [&](int corner) {
      const int first = corner / width * width;
      return blocks.of(cube.rank_at(first), cube.rank_at(first + width));
    };
    const int other = cube.corner() ^ width;
    comm.send_recv(held_by(cube.corner()), cube.rank_at(other), held_by(other), cube.rank_at(other),
                   Tag::collective);
  }
  if (cube.stands_in()) comm.send(blocks.all, rank + 1, Tag::collective);
}

// ceil(log2 p) rounds. The blocks pile up from this rank's on, around the ring.
void allgather_bruck(Comm& comm, const Blocks& blocks) {
  const int rank = comm.rank();
  const int ranks = comm.size();
  const auto bytes_in_first = [&](int count) {
    const int last = std::min(rank + count, ranks);
    return blocks.of(rank, last).size() + blocks.of(0, rank + count - last).size();
  };
  const Bytes pile = detail::Workspace::of(comm).incoming(blocks.all.size());
  copy_bytes(blocks.of(rank), pile);
  for (int held = 1; held < ranks; held *= 2) {
    const int count = std::min(held, ranks - held);
    comm.send_recv(pile.first(bytes_in_first(count)), comm.rank_around(-held),
                   pile.first(bytes_in_first(held + count)).subspan(bytes_in_first(held)),
                   comm.rank_around(+held), Tag::collective);
  }
  const Bytes from_here = blocks.of(rank, ranks);
  copy_bytes(pile.first(from_here.size()), from_here);
  copy_bytes(pile.subspan(from_here.size()), blocks.all);
}

// p - 1 rounds, between neighbours only.
void allgather_ring(Comm& comm, const Blocks& blocks) {
  for (int step = 0; step < comm.size() - 1; ++step) {
    comm.send_recv(blocks.of(comm.rank_around(-step)), comm.rank_around(+1),
                   blocks.of(comm.rank_around(-step - 1)), comm.rank_around(-1), Tag::collective);
  }
}

}  // namespace

void allgather_bytes(Comm& comm, ConstBytes mine, Bytes all, std::span<const std::int64_t> counts,
                     std::size_t item_size, Allgather algorithm) {
  if (algorithm == Allgather::automatic) {
    const bool many_ranks = comm.size() > ring_ranks;
    const bool bruck = many_ranks && detail::is_short(all.size(), bruck_bytes);
    if (many_ranks && !bruck) allgather_bruck(comm, lay_out(comm, {}, {}, {}, 1));
    algorithm = bruck ? Allgather::bruck : Allgather::ring;
  }
  const Blocks blocks = lay_out(comm, mine, all, counts, item_size);
  if (algorithm == Allgather::recursive_doubling) return allgather_recursive_doubling(comm, blocks);
  if (algorithm == Allgather::bruck) return allgather_bruck(comm, blocks);
  allgather_ring(comm, blocks);
}

void gather_bytes(Comm& comm, ConstBytes mine, Bytes all, std::span<const std::int64_t> counts,
                  std::size_t item_size, int root) {
  if (comm.rank() != root) return comm.send(mine, root, Tag::collective);
  const Blocks blocks = lay_out(comm, mine, all, counts, item_size);
  for (int other = 0; other < comm.size(); ++other) {
    if (other != root) comm.recv(blocks.of(other), other, Tag::collective);
  }
}

}  // namespace dist
