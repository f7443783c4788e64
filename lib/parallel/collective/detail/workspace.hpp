#pragma once

#include <bit>
#include <cstring>

#include "base/buffer.hpp"
#include "base/partition.hpp"
#include "parallel/collective/detail/window.hpp"

namespace dist::detail {

// The two levels of the `shared` allreduce. Each part is missing where it has no work.
struct Levels {
  std::optional<Comm> node;     // with one node, the whole group serves
  std::optional<Comm> leaders;  // the lowest rank of each node
  std::optional<Window> window;
  bool nodes_in_rank_order = true;
};

// What the collectives keep with a Comm, so that a call like an earlier one allocates nothing.
class Workspace {
 public:
  static Workspace& of(Comm& comm) {
    if (!comm.workspace()) comm.workspace() = std::make_shared<Workspace>();
    return *static_cast<Workspace*>(comm.workspace().get());
  }

  // Two separate areas, whose contents last until they are asked for again.
  Bytes incoming(std::size_t bytes) { return grow(incoming_, bytes); }
  Bytes partial(std::size_t bytes) { return grow(partial_, bytes); }

  std::vector<std::size_t> offsets;
  std::optional<Levels> levels;

 private:
  static Bytes grow(Buffer<std::byte>& buffer, std::size_t bytes) {
    if (buffer.size() < bytes) {
      buffer = Buffer<std::byte>();
      buffer.resize(bytes);
    }
    return {buffer.data(), bytes};
  }

  Buffer<std::byte> incoming_;
  Buffer<std::byte> partial_;
};

inline void copy_bytes(ConstBytes from, Bytes to) {
  if (from.data() != to.data() && !from.empty()) std::memcpy(to.data(), from.data(), from.size());
}

// Blocks first, ..., last - 1 of `data` cut into `parts` blocks of whole items.
template <class Byte>
std::span<Byte> blocks(std::span<Byte> data, std::size_t item_size, int first, int last,
                       int parts) {
  const auto items = static_cast<std::int64_t>(data.size() / item_size);
  const std::int64_t begin = block_of(items, first, parts).begin;
  const std::int64_t end = block_of(items, last - 1, parts).end;
  return data.subspan(begin * item_size, (end - begin) * item_size);
}

// The ranks that take part in a hypercube when there are more than a power of two: the first
// `pairs` odd ranks hand their data to the rank before, which keeps the rank order, and sit out.
class Cube {
 public:
  explicit Cube(const Comm& comm)
      : rank_(comm.rank()),
        corners_(static_cast<int>(std::bit_floor(static_cast<unsigned>(comm.size())))),
        pairs_(comm.size() - corners_) {}

  int corners() const { return corners_; }
  int corner() const { return rank_ < 2 * pairs_ ? rank_ / 2 : rank_ - pairs_; }
  int rank_at(int corner) const { return corner + std::min(corner, pairs_); }
  bool sits_out() const { return rank_ < 2 * pairs_ && rank_ % 2 == 1; }
  bool stands_in() const { return rank_ < 2 * pairs_ && rank_ % 2 == 0; }

 private:
  int rank_;
  int corners_;
  int pairs_;
};

// Whether a call takes the algorithm for short messages. Ranks whose lengths differ by mistake
// could choose differently and hang. So the long way starts with an empty run of the short one,
// whose receives then see the wrong size; and for that, an empty call must go the long way.
constexpr bool is_short(std::size_t bytes, std::size_t limit) {
  return 0 < bytes && bytes <= limit;
}

}  // namespace dist::detail
