#pragma once

#include "collective/ops.hpp"

namespace dist {

// docs/collectives.md gives each one's cost. Only `ring` needs a commutative operator.
enum class Allreduce {
  automatic,
  reduce_broadcast,
  at_root,
  hypercube,
  elimination,
  rank_order,  // the bits of a serial left fold, whatever the transport and the nodes
  ring,
  rabenseifner,
  shared,
};

// `in` and `out` are equally long, and either the same or disjoint.
void allreduce_bytes(Comm& comm, ConstBytes in, Bytes out, const Reduction& reduction,
                     Allreduce algorithm = Allreduce::automatic);

// Folds the ranks' data item by item, in place. Every rank gets the same bits.
template <Sendable T, std::size_t extent, class Op>
void allreduce(Comm& comm, std::span<T, extent> data, Op op,
               Allreduce algorithm = Allreduce::automatic) {
  const Bytes bytes = writable_bytes_of(data);
  allreduce_bytes(comm, bytes, bytes, reduction_of<T>(op), algorithm);
}

template <Sendable T, class Op>
[[nodiscard]] T allreduce(Comm& comm, T value, Op op, Allreduce algorithm = Allreduce::automatic) {
  allreduce(comm, std::span{&value, 1}, op, algorithm);
  return value;
}

// Returns once every rank has called it.
void barrier(Comm& comm);

}  // namespace dist
