#pragma once

#include "parallel/comm/comm.hpp"

namespace dist {

enum class Broadcast { automatic, linear, binomial, scatter_allgather };

void broadcast_bytes(Comm& comm, Bytes data, int root, Broadcast algorithm = Broadcast::automatic);

// In place; every rank gives the same length.
template <Sendable T, std::size_t extent>
void broadcast(Comm& comm, std::span<T, extent> data, int root = 0,
               Broadcast algorithm = Broadcast::automatic) {
  broadcast_bytes(comm, writable_bytes_of(data), root, algorithm);
}

// Returns the root's value.
template <Sendable T>
[[nodiscard]] T broadcast(Comm& comm, T value, int root = 0) {
  broadcast(comm, std::span{&value, 1}, root);
  return value;
}

// Makes a vector or string equal to the root's, in length too.
template <Items Container>
void broadcast_resizing(Comm& comm, Container& items, int root = 0) {
  items.resize(broadcast(comm, items.size(), root));
  broadcast_bytes(comm, writable_bytes_of(items), root);
}

}  // namespace dist
