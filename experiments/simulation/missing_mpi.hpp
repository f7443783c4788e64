#pragma once

// SimGrid has no tool interface. Only allreduce-bench calls it, and is told that it failed.

#include <mpi.h>

using MPI_T_cvar_handle = void*;

inline int MPI_T_init_thread(int, int*) { return MPI_ERR_OTHER; }
inline int MPI_T_cvar_get_index(const char*, int*) { return MPI_ERR_OTHER; }
inline int MPI_T_cvar_handle_alloc(int, void*, MPI_T_cvar_handle*, int*) { return MPI_ERR_OTHER; }
inline int MPI_T_cvar_handle_free(MPI_T_cvar_handle*) { return MPI_ERR_OTHER; }
inline int MPI_T_cvar_read(MPI_T_cvar_handle, void*) { return MPI_ERR_OTHER; }
inline int MPI_T_cvar_write(MPI_T_cvar_handle, const void*) { return MPI_ERR_OTHER; }
