// Where the order of the operands shows, every call must give the bits of the library's own.

#include <math.h>
#include <mpi.h>
#include <stdio.h>
#include <string.h>

enum { longest = 5000 };
static int rank, wrong;

#define COMPARE(T, type, op, count, first, second)                                  \
  for (int call = 0; call < 20; ++call) {                                           \
    static T in[longest], ours[longest], theirs[longest];                           \
    for (int i = 0; i < count; ++i) in[i] = ours[i] = rank + i + 1;                 \
    in[count - 1] = ours[count - 1] = rank % 2 ? first : second;                    \
    memcpy(theirs, in, sizeof in);                                                  \
    PMPI_Allreduce(call % 2 ? MPI_IN_PLACE : in, theirs, count, type, op, comm);    \
    MPI_Allreduce(call % 2 ? MPI_IN_PLACE : in, ours, count, type, op, comm);       \
    wrong += memcmp(ours, theirs, count * sizeof(T)) != 0;                          \
  }

static void compare(MPI_Op op, int count, double first, double second) {
  MPI_Comm comm;
  MPI_Comm_dup(MPI_COMM_WORLD, &comm);
  COMPARE(double, MPI_DOUBLE, op, count, first, second)
  COMPARE(float, MPI_FLOAT, op, count, first, second)
  MPI_Comm_free(&comm);
}

int main(void) {
  int ranks;
  MPI_Init(NULL, NULL);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);
  const double pairs[][2] = {{NAN, 1}, {1, NAN}, {NAN, -NAN}, {0.0, -0.0}, {-0.0, 0.0}, {0, 2}};
  for (int k = 0; k < 6; ++k) {
    for (int count = 1; count <= longest; count *= 70) {
      compare(MPI_MAX, count, pairs[k][0], pairs[k][1]);
      compare(MPI_MIN, count, pairs[k][0], pairs[k][1]);
    }
    if (ranks == 2) compare(MPI_SUM, 3, pairs[k][0], pairs[k][1]);
  }
  printf("%d wrong\n", wrong);
  return MPI_Finalize();
}
