#pragma once

#include "parallel/collective/ops.hpp"

namespace dist {

// Both take ceil(log2 p) rounds, for any operator and rank count.
enum class Scan { automatic, doubling, hypercube };
enum class Prefix { inclusive, exclusive };

// `initial` is one item, folded in on the left of every prefix; an inclusive scan may have none.
void scan_bytes(Comm& comm, ConstBytes in, Bytes out, const Reduction& reduction, Prefix kind,
                ConstBytes initial, Scan algorithm = Scan::automatic);

// In place: rank r gets initial op x[0] op ... op x[r], item by item.
template <Sendable T, std::size_t extent, class Op>
void scan(Comm& comm, std::span<T, extent> data, Op op,
          std::optional<std::type_identity_t<T>> initial = {}, Scan algorithm = Scan::automatic) {
  const Bytes bytes = writable_bytes_of(data);
  scan_bytes(comm, bytes, bytes, reduction_of<T>(op), Prefix::inclusive,
             initial ? bytes_of(std::span{&*initial, 1}) : ConstBytes{}, algorithm);
}

// In place: rank r gets initial op x[0] op ... op x[r - 1], and so rank 0 gets `initial`.
template <Sendable T, std::size_t extent, class Op>
void exscan(Comm& comm, std::span<T, extent> data, Op op, std::type_identity_t<T> initial,
            Scan algorithm = Scan::automatic) {
  const Bytes bytes = writable_bytes_of(data);
  scan_bytes(comm, bytes, bytes, reduction_of<T>(op), Prefix::exclusive,
             bytes_of(std::span{&initial, 1}), algorithm);
}

template <Sendable T, class Op>
[[nodiscard]] T scan(Comm& comm, T value, Op op) {
  scan(comm, std::span{&value, 1}, op);
  return value;
}

template <Sendable T, class Op>
[[nodiscard]] T exscan(Comm& comm, T value, Op op, std::type_identity_t<T> initial) {
  exscan(comm, std::span{&value, 1}, op, initial);
  return value;
}

}  // namespace dist
