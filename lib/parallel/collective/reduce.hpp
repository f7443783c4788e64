#pragma once

#include "parallel/collective/ops.hpp"

namespace dist {

// A binomial tree: ceil(log2 p) rounds, for any operator and root. Only the root's `out` is used.
void reduce_bytes(Comm& comm, ConstBytes in, Bytes out, const Reduction& reduction, int root);

// In place at the root; the other ranks' data stays as it was.
template <Sendable T, std::size_t extent, class Op>
void reduce(Comm& comm, std::span<T, extent> data, Op op, int root = 0) {
  const Bytes bytes = writable_bytes_of(data);
  reduce_bytes(comm, bytes, bytes, reduction_of<T>(op), root);
}

// Empty on every rank but the root.
template <Sendable T, class Op>
[[nodiscard]] std::optional<T> reduce(Comm& comm, T value, Op op, int root = 0) {
  reduce(comm, std::span{&value, 1}, op, root);
  return comm.rank() == root ? std::optional{value} : std::nullopt;
}

}  // namespace dist
