// A profiling tool that takes one of Fortran's calls straight to the C library. ALLREDUCE or BARRIER
// is the name that it defines.

#include <mpi.h>

#ifdef ALLREDUCE
extern int mpi_fortran_in_place_ __attribute__((weak));

void ALLREDUCE(const void* in, void* out, const MPI_Fint* count, const MPI_Fint* type,
               const MPI_Fint* op, const MPI_Fint* comm, MPI_Fint* error) {
  *error = PMPI_Allreduce(in == &mpi_fortran_in_place_ ? MPI_IN_PLACE : in, out, *count,
                          MPI_Type_f2c(*type), MPI_Op_f2c(*op), MPI_Comm_f2c(*comm));
}
#else
void BARRIER(const MPI_Fint* comm, MPI_Fint* error) { *error = PMPI_Barrier(MPI_Comm_f2c(*comm)); }
#endif
