#pragma once

#include "parallel/collective/allreduce_list.hpp"
#include "parallel/collective/ops.hpp"

namespace dist {

// `rank_order` gives the bits of a serial left fold, whatever the transport and the nodes.
#define DIST_ENUMERATOR(name, must_commute) name,
enum class Allreduce { automatic, DIST_ALLREDUCES(DIST_ENUMERATOR) };
#undef DIST_ENUMERATOR

struct AllreduceEntry {
  Allreduce algorithm;
  std::string_view name;
  bool must_commute;
};

// All but `automatic`.
#define DIST_ENTRY(name, must_commute) AllreduceEntry{Allreduce::name, #name, must_commute},
inline constexpr std::array allreduces{DIST_ALLREDUCES(DIST_ENTRY)};
#undef DIST_ENTRY

constexpr bool must_commute(Allreduce algorithm) {
  return algorithm != Allreduce::automatic &&
         allreduces[static_cast<std::size_t>(algorithm) - 1].must_commute;
}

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
