#pragma once

#include "collective/agree.hpp"
#include "collective/allreduce.hpp"
#include "formats/text/records.hpp"

namespace dist::formats {

// Collective. As agree(), for a step read(follows_quotes) in which each rank reads its piece of
// some tables. The first try costs a plain table nothing. Only if a cut fell inside a quoted cell,
// and so the ranks after it read nonsense, do all read again.
template <class Read>
auto read_pieces(Comm& comm, const Read& read) {
  std::int32_t is_cut = 0;
  try {
    return agree(comm, [&] {
      try {
        return read(false);
      } catch (const CutCell&) {
        is_cut = 1;
        throw;
      }
    });
  } catch (const AgreedError&) {
    if (allreduce(comm, is_cut, Max{}) == 0) throw;
  }
  return agree(comm, [&] { return read(true); });
}

}  // namespace dist::formats
