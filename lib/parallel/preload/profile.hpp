#pragma once

// Counts of the program's collectives, by size. They are kept only if DIST_PRELOAD_PROFILE names a
// file, because reading the clock would add a third to a short allreduce.

#include <cstddef>

namespace dist::preload {

enum class Collective { allreduce, broadcast, reduce, allgather, barrier };

extern const bool is_profiling;

// When MPI_Init returns.
void start_profile();
void count_call(Collective collective, std::size_t bytes, bool is_ours, double seconds);
// Collective over MPI_COMM_WORLD, all of whose ranks must have counted.
void gather_profile();
// After MPI_Finalize, so that the disk holds up no rank. Only rank 0 has anything to write.
void write_profile();

}  // namespace dist::preload
