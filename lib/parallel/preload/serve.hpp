#pragma once

// The program's collectives on our algorithms, with MPI's arguments. Each returns false, with
// nothing done, if the call is for the library: because we cannot serve it, are no faster at it, or
// would have to refuse it.
//
// All ranks must decide alike. So a decision rests only on what the standard requires to be the
// same on all: the root and the number of bytes; in a reduction, also the count, type and operator.

#include <mpi.h>

#include "parallel/preload/groups.hpp"

namespace dist::preload {

bool serve_allreduce(Group& group, const void* in, void* out, int count, MPI_Datatype type,
                     MPI_Op op);
bool serve_broadcast(Group& group, void* data, int count, MPI_Datatype type, int root);
bool serve_allgather(Group& group, const void* in, int in_count, MPI_Datatype in_type, void* out,
                     int out_count, MPI_Datatype out_type);
bool serve_barrier(Group& group);

}  // namespace dist::preload
