// Spawns one more process, and counts all of them in a collective.
#include <mpi.h>
#include <stdio.h>

int main(int argc, char** argv) {
  MPI_Comm other, all;
  int one = 1, count = 0;
  MPI_Init(&argc, &argv);
  MPI_Comm_get_parent(&other);
  const int is_child = other != MPI_COMM_NULL;
  if (!is_child) {
    MPI_Comm_spawn(argv[0], MPI_ARGV_NULL, 1, MPI_INFO_NULL, 0, MPI_COMM_WORLD, &other,
                   MPI_ERRCODES_IGNORE);
  }
  MPI_Intercomm_merge(other, is_child, &all);
  MPI_Allreduce(&one, &count, 1, MPI_INT, MPI_SUM, all);
  if (is_child) printf("%d processes\n", count);
  // Open MPI 4 may die of SIGPIPE in MPI_Finalize while the two sides are still connected.
  MPI_Comm_free(&all);
  MPI_Comm_disconnect(&other);
  return MPI_Finalize();
}
