#include "parallel/collective/scan.hpp"

#include <stdexcept>

#include "parallel/collective/detail/workspace.hpp"

namespace dist {
namespace {

using detail::copy_bytes;

// A fold that starts empty or at `value`, grows into `space`, and is never copied on the way.
struct Growing {
  const Reduction& reduction;
  std::optional<ConstBytes> value;
  Bytes space;

  void prepend(ConstBytes earlier) {
    if (value) {
      reduction.fold(earlier, *value, space);
    } else {
      copy_bytes(earlier, space);
    }
    value = space;
  }
  void append(ConstBytes later) {
    reduction.fold(*value, later, space);
    value = space;
  }
};

// `passed` covers the last `stride` ranks up to ours. An inclusive prefix is that very fold.
void scan_doubling(Comm& comm, Growing& prefix, Growing& passed, Bytes theirs) {
  for (int stride = 1; stride < comm.size(); stride *= 2) {
    const std::optional<int> from = comm.rank_at(-stride);
    comm.send_recv(*passed.value, comm.rank_at(+stride), theirs, from, Tag::collective);
    if (!from) continue;
    if (&passed != &prefix && comm.rank_at(2 * stride)) passed.prepend(theirs);
    prefix.prepend(theirs);
  }
}

// `passed` covers our subcube. A rank without a partner misses only ranks above its own, and
// passes that fold on only to ranks below, whose prefixes do not take it.
void scan_hypercube(Comm& comm, Growing& prefix, Growing& passed, Bytes theirs) {
  for (int bit = 1; bit < comm.size(); bit *= 2) {
    const int partner = comm.rank() ^ bit;
    if (partner >= comm.size()) continue;
    comm.send_recv(*passed.value, partner, theirs, partner, Tag::collective);
    const bool lower = partner < comm.rank();
    if (2 * bit < comm.size()) lower ? passed.prepend(theirs) : passed.append(theirs);
    if (lower) prefix.prepend(theirs);
  }
}

void fill(Bytes array, ConstBytes item) {
  if (!array.empty()) copy_bytes(item, array);
  for (std::size_t filled = item.size(); filled < array.size(); filled *= 2) {
    copy_bytes(array.first(std::min(filled, array.size() - filled)), array.subspan(filled));
  }
}

}  // namespace

void scan_bytes(Comm& comm, ConstBytes in, Bytes out, const Reduction& reduction, Prefix kind,
                ConstBytes initial, Scan algorithm) {
  if (in.size() != out.size()) throw std::length_error("scan: input and output lengths differ");
  const bool inclusive = kind == Prefix::inclusive;
  if (!inclusive && initial.empty()) throw std::invalid_argument("exscan needs an initial value");

  detail::Workspace& space = detail::Workspace::of(comm);
  const Bytes theirs = space.incoming(in.size());
  Growing prefix{reduction, inclusive ? std::optional{in} : std::nullopt, out};
  if (inclusive && algorithm != Scan::hypercube) {
    scan_doubling(comm, prefix, prefix, theirs);
  } else {
    // `passed` moves to its own space, if it is needed again, before `out` overwrites `in`.
    Growing passed{reduction, in, space.partial(in.size())};
    (algorithm == Scan::hypercube ? scan_hypercube : scan_doubling)(comm, prefix, passed, theirs);
  }

  if (initial.empty()) return copy_bytes(*prefix.value, out);
  const Bytes initials = prefix.value ? theirs : out;
  fill(initials, initial);
  prefix.prepend(initials);
}

}  // namespace dist
