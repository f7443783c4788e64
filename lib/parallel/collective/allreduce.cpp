#include "parallel/collective/allreduce.hpp"

#include <stdexcept>

#include "parallel/collective/detail/allreduces.hpp"
#include "parallel/collective/detail/workspace.hpp"

namespace dist {
namespace detail {
namespace {

// Up to here the number of rounds matters more than the bytes.
constexpr std::size_t latency_bound_bytes = 32 << 10;
// From blocks of this size on, the ring's many rounds cost less than the extra copies that
// Rabenseifner's algorithm makes off a power of two.
constexpr std::size_t ring_block_bytes = 64 << 10;

}  // namespace

void allreduce_by_messages(const Folding& call) {
  const std::size_t bytes = call.in.size();
  const auto ranks = static_cast<unsigned>(call.comm.size());
  if (is_short(bytes, latency_bound_bytes)) return allreduce_elimination(call);
  allreduce_elimination({call.comm, {}, {}, call.reduction});

  if (std::has_single_bit(ranks) || !call.reduction.commutative)
    return allreduce_rabenseifner(call);
  // The ranks make this second choice together, in case their lengths differ.
  const bool ring =
      allreduce(call.comm, bytes / ranks, Min{}, Allreduce::elimination) >= ring_block_bytes;
  return ring ? allreduce_ring(call) : allreduce_rabenseifner(call);
}

}  // namespace detail

void allreduce_bytes(Comm& comm, ConstBytes in, Bytes out, const Reduction& reduction,
                     Allreduce algorithm) {
  if (in.size() != out.size())
    throw std::length_error("allreduce: input and output lengths differ");
  if (must_commute(algorithm) && !reduction.commutative) {
    throw std::invalid_argument("allreduce: this algorithm needs a commutative operator");
  }
  if (comm.size() == 1) return detail::copy_bytes(in, out);

#define DIST_FUNCTION(name, must_commute) detail::allreduce_##name,
  static constexpr std::array functions{detail::allreduce_shared, DIST_ALLREDUCES(DIST_FUNCTION)};
#undef DIST_FUNCTION
  functions[static_cast<std::size_t>(algorithm)]({comm, in, out, reduction});
}

void barrier(Comm& comm) { static_cast<void>(allreduce(comm, 0, Sum{})); }

}  // namespace dist
