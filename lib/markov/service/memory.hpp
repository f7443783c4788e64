#pragma once

#include <functional>

#include "parallel/comm/comm.hpp"

namespace dist::problem {

// Calls solve(), and turns a lack of memory into a refusal of a model with that many states. It is
// agreed if the lack was, and does not communicate.
void within_memory(const Comm& comm, std::int64_t states, const std::function<void()>& solve);

}  // namespace dist::problem
