#pragma once

#include <sched.h>

namespace dist {

// The logical CPUs in this thread's affinity mask.
cpu_set_t own_processors();

// The physical core of a logical CPU, numbered as the first of its hardware threads.
int core_of(int processor);

}  // namespace dist
