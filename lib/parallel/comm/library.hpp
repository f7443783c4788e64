#pragma once

// The MPI library's own collectives, which the benchmarks time beside ours.

#include "parallel/comm/comm.hpp"

namespace dist {

enum class ItemType { f32, f64, i32, i64 };
enum class Operator { sum, min, max, prod, affine };

// The item of Operator::affine: the map x -> scale * x + shift. Unsigned, so that composing stays
// exactly associative on overflow. It does not commute, and so it shows a change of order.
struct Affine {
  std::uint64_t scale = 1;
  std::uint64_t shift = 0;

  bool operator==(const Affine&) const = default;
};

struct Compose {
  Affine operator()(Affine first, Affine then) const {
    return {then.scale * first.scale, then.scale * first.shift + then.shift};
  }
};

// One of the allreduce algorithms of Open MPI's `tuned` component.
struct TunedAllreduce {
  int number = 0;  // 0 leaves the choice to the library
  int segment_bytes = 0;

  bool operator==(const TunedAllreduce&) const = default;
};

// Call before choosing a TunedAllreduce. Throws if the user's settings would override the choice.
void require_tunable_allreduce();

// `in` and `out` are disjoint, and rank 0 is the root.
class LibraryCollectives {
 public:
  // Collective, on the MPI transport only.
  LibraryCollectives(Comm& comm, ItemType type, Operator op, TunedAllreduce tuned = {});
  ~LibraryCollectives();

  void allreduce(ConstBytes in, Bytes out) const;
  void reduce(ConstBytes in, Bytes out) const;
  void scan(ConstBytes in, Bytes out) const;
  void exscan(ConstBytes in, Bytes out) const;  // leaves rank 0's `out` undefined
  void broadcast(Bytes data) const;
  void allgather(ConstBytes mine, Bytes all) const;

 private:
  struct Handles;
  std::unique_ptr<Handles> handles_;
};

}  // namespace dist
