#include "parallel/collective/reduce.hpp"

#include <stdexcept>

#include "parallel/collective/detail/workspace.hpp"

namespace dist {

// Runs of ranks merge in pairs. A run's fold is held by the root if it is among them, and by its
// first rank if not: ranks are never renumbered, so their order is kept.
void reduce_bytes(Comm& comm, ConstBytes in, Bytes out, const Reduction& reduction, int root) {
  if (root < 0 || root >= comm.size()) throw std::out_of_range("reduce: the root is no rank");
  const int rank = comm.rank();
  if (rank == root && in.size() != out.size()) {
    throw std::length_error("reduce: input and output lengths differ");
  }
  const auto holder = [root](int member, int width) {
    return member / width == root / width ? root : member / width * width;
  };

  detail::Workspace& space = detail::Workspace::of(comm);
  ConstBytes value = in;
  for (int width = 1; width < comm.size(); width *= 2) {
    const int receiver = holder(rank, 2 * width);
    if (receiver != rank) return comm.send(value, receiver, Tag::collective);
    const int other = holder(rank ^ width, width);
    if (other >= comm.size()) continue;

    const Bytes theirs = space.incoming(in.size());
    const Bytes merged = rank == root ? out : space.partial(in.size());
    comm.recv(theirs, other, Tag::collective);
    if (other < rank) {
      reduction.fold(theirs, value, merged);
    } else {
      reduction.fold(value, theirs, merged);
    }
    value = merged;
  }
  detail::copy_bytes(value, out);
}

}  // namespace dist
