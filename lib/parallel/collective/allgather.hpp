#pragma once

#include <numeric>

#include "parallel/comm/comm.hpp"

namespace dist {

enum class Allgather { automatic, recursive_doubling, bruck, ring };

// `all` is the ranks' blocks in rank order. `mine` may be this rank's block of it. Rank r's block
// has counts[r] items of `item_size` bytes; with no counts, all are as long as `mine`.
void allgather_bytes(Comm& comm, ConstBytes mine, Bytes all, std::span<const std::int64_t> counts,
                     std::size_t item_size, Allgather algorithm = Allgather::automatic);
// The same with `all` at the root only; the others need no counts.
void gather_bytes(Comm& comm, ConstBytes mine, Bytes all, std::span<const std::int64_t> counts,
                  std::size_t item_size, int root);

template <Items Mine, Items All>
void allgather(Comm& comm, const Mine& mine, All&& all, std::span<const std::int64_t> counts = {},
               Allgather algorithm = Allgather::automatic) {
  allgather_bytes(comm, bytes_of(mine), writable_bytes_of(all), counts, sizeof(*mine.data()),
                  algorithm);
}

// Every rank's value, in rank order.
template <Sendable T>
[[nodiscard]] std::vector<T> allgather(Comm& comm, const T& value) {
  std::vector<T> all(comm.size(), value);
  allgather(comm, std::span{&value, 1}, all);
  return all;
}

template <Items Mine, Items All>
void gather(Comm& comm, const Mine& mine, All&& all, std::span<const std::int64_t> counts = {},
            int root = 0) {
  gather_bytes(comm, bytes_of(mine), writable_bytes_of(all), counts, sizeof(*mine.data()), root);
}

// The ranks' vectors or strings, of any lengths, end to end.
template <Items Container>
[[nodiscard]] Container allgather_joined(Comm& comm, const Container& mine) {
  const auto counts = allgather(comm, static_cast<std::int64_t>(mine.size()));
  std::int64_t total = 0;
  for (const std::int64_t count : counts) total += count;
  Container all;
  all.resize(total);
  allgather(comm, mine, all, counts);
  return all;
}

// The same at rank 0. The others get nothing.
template <Items Container>
[[nodiscard]] Container gather_joined(Comm& comm, const Container& mine) {
  const auto counts = allgather(comm, static_cast<std::int64_t>(mine.size()));
  Container all;
  if (comm.rank() == 0) all.resize(std::reduce(counts.begin(), counts.end()));
  gather(comm, mine, all, counts);
  return all;
}

}  // namespace dist
