#pragma once

#include <sched.h>

namespace dist {

// Those that this thread may run on.
cpu_set_t own_processors();

// A core goes by the first of its hardware threads.
int core_of(int processor);

}  // namespace dist
