#pragma once

#include <fmt/core.h>

#include <functional>

#include "collective/agree.hpp"

namespace dist::jobs {

// Collective. Rank 0 takes the step, and all ranks share its failure.
inline void on_first_rank(Comm& comm, const std::function<void()>& step) {
  agree(comm, [&] {
    if (comm.rank() == 0) step();
  });
}

// agree(), for a step that every rank takes alike. If rank 0 got through and another did not, the
// fault is with that rank's host, so the message names it.
template <class Step>
auto agree_naming_rank(Comm& comm, const Step& step) {
  return agree(comm, [&] {
    try {
      return step();
    } catch (const Error& error) {
      if (comm.rank() == 0) throw;
      throw Error(error.status(), fmt::format("rank {} on {}: {}", comm.rank(),
                                              comm.host(comm.rank()), error.what()));
    }
  });
}

}  // namespace dist::jobs
