#include "collective/allreduce.hpp"

#include <stdexcept>

#include "collective/detail/allreduces.hpp"
#include "collective/detail/workspace.hpp"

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
  if (algorithm == Allreduce::ring && !reduction.commutative) {
    throw std::invalid_argument("allreduce: the ring needs a commutative operator");
  }
  if (comm.size() == 1) return detail::copy_bytes(in, out);

  const detail::Folding call{comm, in, out, reduction};
  switch (algorithm) {
    case Allreduce::automatic:
    case Allreduce::shared: return detail::allreduce_shared(call);
    case Allreduce::reduce_broadcast: return detail::allreduce_reduce_broadcast(call);
    case Allreduce::at_root: return detail::allreduce_at_root(call);
    case Allreduce::hypercube: return detail::allreduce_hypercube(call);
    case Allreduce::elimination: return detail::allreduce_elimination(call);
    case Allreduce::ring: return detail::allreduce_ring(call);
    case Allreduce::rabenseifner: return detail::allreduce_rabenseifner(call);
    case Allreduce::rank_order:
      if (!detail::try_allreduce_in_one_window(call)) detail::allreduce_rank_order(call);
  }
}

void barrier(Comm& comm) { static_cast<void>(allreduce(comm, 0, Sum{})); }

}  // namespace dist
