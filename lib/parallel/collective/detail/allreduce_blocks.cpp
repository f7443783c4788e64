// The allreduces that give each rank a block to finish, and then gather the blocks: few bytes,
// for long arrays.

#include "parallel/collective/allgather.hpp"
#include "parallel/collective/detail/allreduces.hpp"
#include "parallel/collective/detail/workspace.hpp"

namespace dist::detail {
namespace {

// What arrives is folded in pieces of this size, while it is still in the cache.
constexpr std::size_t piece_bytes = 256 << 10;
// Up to this many bytes from all ranks together, each rank folds everything itself.
constexpr std::size_t gathered_fold_bytes = 64 << 10;

struct Stream {
  ConstBytes sent;
  std::optional<int> to;
  ConstBytes mine;  // folded with what comes from `from`, into `result`
  Bytes result;
  std::optional<int> from;
};

// Each direction ends with a short piece, if need be an empty one, so a wrong length is noticed.
void trade_and_fold(const Folding& call, Stream stream) {
  const std::size_t item = call.reduction.item_size;
  const std::size_t piece = std::max(piece_bytes / item * item, item);
  const Bytes space = Workspace::of(call.comm).incoming(std::min(piece, stream.mine.size()));
  while (stream.to || stream.from) {
    const std::size_t out = std::min(piece, stream.sent.size());
    const std::size_t in = std::min(piece, stream.mine.size());
    call.comm.send_recv(stream.sent.first(out), stream.to, space.first(in), stream.from,
                        Tag::collective);
    if (stream.from < call.comm.rank()) {
      call.reduction.fold(space, stream.mine, stream.result.first(in));
    } else {
      call.reduction.fold(stream.mine, space, stream.result.first(in));
    }
    stream = {stream.sent.subspan(out), out == piece ? stream.to : std::nullopt,
              stream.mine.subspan(in), stream.result.subspan(in),
              in == piece ? stream.from : std::nullopt};
  }
}

template <class Byte>
std::span<Byte> block_for(const Folding& call, std::span<Byte> data, int rank) {
  return blocks(data, call.reduction.item_size, rank, rank + 1, call.comm.size());
}

// Each rank holds its own block of `out`, finished.
void pass_blocks_around(const Folding& call) {
  Comm& comm = call.comm;
  for (int step = 0; step < comm.size() - 1; ++step) {
    comm.send_recv(block_for(call, call.out, comm.rank_around(-step)), comm.rank_around(+1),
                   block_for(call, call.out, comm.rank_around(-step - 1)), comm.rank_around(-1),
                   Tag::collective);
  }
}

// `rows` holds one array as long as `result` for each rank.
void fold_rows(const Folding& call, ConstBytes rows, Bytes result) {
  fold_ranks(call, [&](int rank) { return rows.subspan(rank * result.size()); }, result);
}

}  // namespace

void allreduce_ring(const Folding& call) {
  Comm& comm = call.comm;
  for (int step = 1; step < comm.size(); ++step) {
    const int coming = comm.rank_around(-step - 1);
    trade_and_fold(call, {block_for(call, step == 1 ? call.in : call.out, comm.rank_around(-step)),
                          comm.rank_around(+1), block_for(call, call.in, coming),
                          block_for(call, call.out, coming), comm.rank_around(-1)});
  }
  pass_blocks_around(call);
}

// Halves with the nearest partner first, so that every partial result covers a run of ranks.
void allreduce_rabenseifner(const Folding& call) {
  Comm& comm = call.comm;
  const Cube cube(comm);
  if (cube.sits_out()) {
    trade_and_fold(call, {.sent = call.in, .to = comm.rank() - 1});
    return comm.recv(call.out, comm.rank() - 1, Tag::collective);
  }
  ConstBytes partial = call.in;
  if (cube.stands_in()) {
    trade_and_fold(call, {.mine = call.in, .result = call.out, .from = comm.rank() + 1});
    partial = call.out;
  }

  // This rank works on `width` blocks from `first`; first ^ width is the other half.
  int first = 0;
  int width = cube.corners();
  const auto part = [&](auto data, int start) {
    return blocks(data, call.reduction.item_size, start, start + width, cube.corners());
  };
  for (int bit = 1; bit < cube.corners(); bit *= 2) {
    const int partner = cube.rank_at(cube.corner() ^ bit);
    width /= 2;
    if ((cube.corner() & bit) != 0) first += width;
    trade_and_fold(call, {part(partial, first ^ width), partner, part(partial, first),
                          part(call.out, first), partner});
    partial = call.out;
  }
  for (int bit = cube.corners() / 2; bit > 0; bit /= 2) {
    const int partner = cube.rank_at(cube.corner() ^ bit);
    comm.send_recv(part(call.out, first), partner, part(call.out, first ^ width), partner,
                   Tag::collective);
    first &= ~width;
    width *= 2;
  }
  if (cube.stands_in()) comm.send(call.out, comm.rank() + 1, Tag::collective);
}

void allreduce_rank_order(const Folding& call) {
  if (try_allreduce_in_one_window(call)) return;
  Comm& comm = call.comm;
  const std::size_t all_bytes = call.in.size() * comm.size();
  if (is_short(all_bytes, gathered_fold_bytes)) {
    const Bytes rows = Workspace::of(comm).partial(all_bytes);
    allgather_bytes(comm, call.in, rows, {}, 1, Allgather::bruck);
    return fold_rows(call, rows, call.out);
  }
  allgather_bytes(comm, {}, {}, {}, 1, Allgather::bruck);

  const Bytes mine = block_for(call, call.out, comm.rank());
  const Bytes rows = Workspace::of(comm).partial(mine.size() * comm.size());
  const auto row = [&](int rank) { return rows.subspan(rank * mine.size(), mine.size()); };
  copy_bytes(block_for(call, call.in, comm.rank()), row(comm.rank()));
  for (int step = 1; step < comm.size(); ++step) {
    const int to = comm.rank_around(step);
    const int from = comm.rank_around(-step);
    comm.send_recv(block_for(call, call.in, to), to, row(from), from, Tag::collective);
  }
  fold_rows(call, rows, mine);
  pass_blocks_around(call);
}

}  // namespace dist::detail
