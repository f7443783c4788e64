// The calls of partner.F90, from C. With TOOL, it has a profiling wrapper of its own.

#include <mpi.h>
#include <stdio.h>

#ifdef TOOL
int MPI_Allreduce(const void* in, void* out, int count, MPI_Datatype type, MPI_Op op, MPI_Comm comm) {
  return PMPI_Allreduce(in, out, count, type, op, comm);
}
#endif

int main(void) {
  int rank, wrong = 0;
  MPI_Comm copy;
  MPI_Init(NULL, NULL);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_dup(MPI_COMM_WORLD, &copy);
  for (int round = 0; round < 20; ++round) {
    int mine = 100, sum = 0, both[2];
    double most = rank, wide[100] = {[99] = rank + 7};
    MPI_Allreduce(&mine, &sum, 1, MPI_INTEGER, MPI_SUM, MPI_COMM_WORLD);
    MPI_Allreduce(MPI_IN_PLACE, &most, 1, MPI_DOUBLE_PRECISION, MPI_MAX, copy);
    MPI_Bcast(wide, 100, MPI_DOUBLE_PRECISION, 1, copy);
    MPI_Allgather(&rank, 1, MPI_INTEGER, both, 1, MPI_INTEGER, copy);
    MPI_Barrier(copy);
    wrong += sum != 200 || most != 1 || wide[99] != 8 || both[0] != 0 || both[1] != 1;
  }
  printf("%d wrong\n", wrong);
  return MPI_Finalize();
}
