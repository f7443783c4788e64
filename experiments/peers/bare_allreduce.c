// MPI_Allreduce in a bare loop. For each size in bytes given, prints the microseconds of a call.

#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>

// On huge pages, as the arrays of dist are. They make the library faster on long arrays.
static float* allocate(int count) {
  const size_t page = 2 << 20;
  const size_t bytes = (count * sizeof(float) / page + 1) * page;
  float* array = aligned_alloc(page, bytes);
  madvise(array, bytes, MADV_HUGEPAGE);
  return array;
}

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  int rank = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  for (int k = 1; k < argc; ++k) {
    const int count = atoi(argv[k]) / (int)sizeof(float);
    float* in = allocate(count);
    float* out = allocate(count);
    for (int i = 0; i < count; ++i) in[i] = (float)(i % 100 + rank);

    const int calls = 3 + 8000000 / (count + 2000);
    double start = 0;
    for (int call = -2; call < calls; ++call) {
      if (call == 0) start = MPI_Wtime();
      MPI_Allreduce(in, out, count, MPI_FLOAT, MPI_SUM, MPI_COMM_WORLD);
    }
    if (rank == 0) printf("%g\n", (MPI_Wtime() - start) / calls * 1e6);
    free(in);
    free(out);
  }
  MPI_Finalize();
}
