#pragma once

#include <bit>
#include <stdexcept>

#include "base/partition.hpp"
#include "parallel/comm/comm.hpp"

namespace dist {

// Every rank needs a partner at each distance, so `ranks` must be a multiple of 2^destinations.
constexpr int most_destinations(int ranks) {
  return std::countr_zero(static_cast<unsigned>(ranks));
}

// Cuts both arrays into `destinations` slices, by block_of, and trades slice i with rank XOR 2^i.
// Then the two trade an acknowledgement: on return, all that was sent has arrived.
// Cost: 2 * destinations rounds.
inline void exchange_pairwise(Comm& comm, ConstBytes out, Bytes in, int destinations) {
  if (destinations < 1 || destinations > most_destinations(comm.size())) {
    throw std::invalid_argument("exchange: the rank count does not allow so many destinations");
  }
  for (int i = 0; i < destinations; ++i) {
    const auto slice = [&](auto array) {
      const Range range = block_of(std::ssize(array), i, destinations);
      return array.subspan(range.begin, range.size());
    };
    const int partner = comm.rank() ^ (1 << i);
    comm.send_recv(slice(out), partner, slice(in), partner, Tag::collective);
    comm.send_recv(ConstBytes{}, partner, Bytes{}, partner, Tag::collective);
  }
}

}  // namespace dist
