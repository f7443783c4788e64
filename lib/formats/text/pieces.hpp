#pragma once

#include "formats/text/records.hpp"
#include "parallel/collective/agree.hpp"

namespace dist::formats {

// Collective. As agree(), for a step read(follows_quotes) in which each rank reads its piece of
// some tables. The first try costs a plain table nothing. Only if a cut fell inside a quoted cell,
// and so the ranks after it read nonsense, do all read again.
template <class Read>
auto read_pieces(Comm& comm, const Read& read) {
  try {
    return agree(comm, [&] { return read(false); });
  } catch (const AgreedError& error) {
    // The error is that of the first rank to fail, whose piece therefore starts outside a cell.
    if (std::string_view(error.what()).find(bad_quotes) == std::string_view::npos) throw;
  }
  return agree(comm, [&] { return read(true); });
}

}  // namespace dist::formats
