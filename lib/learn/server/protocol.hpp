#pragma once

// For each clock, a worker sends every server a pull (the keys that it will touch there) and later
// a push (the update of those keys). The server answers a pull, once the gate admits it, with a
// receipt and the keys' rows of the table. A worker sends the next pull just before it computes, so
// that the answer travels meanwhile. Its last message is a leave.

#include "learn/server/types.hpp"
#include "parallel/comm/comm.hpp"

namespace dist::ps {

inline constexpr Tag pull_tag{1};
inline constexpr Tag push_tag{2};
inline constexpr Tag leave_tag{3};

struct Receipt {
  Clock lag = 0;          // of the slowest other worker, behind the read
  Clock own_updates = 0;  // how many of the reader's the answer includes
};

// A server listens for any message, so answers need a way of their own.
struct Channels {
  explicit Channels(Comm& comm) : requests(comm.duplicate()), answers(comm.duplicate()) {}

  Comm requests;
  Comm answers;
};

}  // namespace dist::ps
