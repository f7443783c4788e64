#pragma once

namespace dist {

// How values travel between ranks. All four give the same bits.
enum class ExchangeKind { halo, gather_broadcast, allgather, ring };

}  // namespace dist
