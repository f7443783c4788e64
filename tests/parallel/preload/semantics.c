// An ordinary MPI program that checks what the standard promises of the collectives which the
// preload takes over. Every expected value is worked out without MPI.

#include <complex.h>
#include <mpi.h>
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

#define CHECK(claim)                                                 \
  if (!(claim)) {                                                    \
    fprintf(stderr, "line %d: %s is false\n", __LINE__, #claim); \
    MPI_Abort(MPI_COMM_WORLD, 1);                                    \
  }

// More than a communicator takes to be set up.
enum { rounds = 20, threads = 3 };
static int rank;
static int ranks;

static uint64_t bits(int of_rank, int item) { return (of_rank * 7919ULL + item + 1) * 0x9E3779B97F4A7C15ULL; }

// In place and not, at lengths on both sides of each change of algorithm.
#define CHECK_FOLD(T, type, op, input, fold)                                     \
  for (int count = 1; count < 100000; count = count * 37 + 3) {                  \
    T* in = malloc(count * sizeof(T));                                           \
    T* out = malloc(count * sizeof(T));                                          \
    for (int i = 0, r = rank; i < count; ++i) in[i] = (T)(input);                \
    MPI_Allreduce(in, out, count, type, op, MPI_COMM_WORLD);                     \
    MPI_Allreduce(MPI_IN_PLACE, in, count, type, op, MPI_COMM_WORLD);            \
    for (int i = 0; i < count; ++i) {                                            \
      int r = 0;                                                                 \
      T a = (T)(input);                                                          \
      for (r = 1; r < ranks; ++r) {                                              \
        const T b = (T)(input);                                                  \
        a = (T)(fold);                                                           \
      }                                                                          \
      CHECK(out[i] == a && in[i] == a);                                          \
    }                                                                            \
    free(in);                                                                    \
    free(out);                                                                   \
  }
#define CHECK_INTEGER(T, type)                                           \
  CHECK_FOLD(T, type, MPI_SUM, bits(r, i) >> 3, (uint64_t)a + b)         \
  CHECK_FOLD(T, type, MPI_PROD, bits(r, i), (uint64_t)a * b)             \
  CHECK_FOLD(T, type, MPI_MIN, bits(r, i), a < b ? a : b)                \
  CHECK_FOLD(T, type, MPI_MAX, bits(r, i), a > b ? a : b)                \
  CHECK_FOLD(T, type, MPI_LOR, bits(r, i) % 3, a || b)                   \
  CHECK_FOLD(T, type, MPI_BXOR, bits(r, i), a ^ b)

static void check_types(void) {
  CHECK_INTEGER(int, MPI_INT)
  CHECK_INTEGER(unsigned, MPI_UNSIGNED)
  CHECK_INTEGER(long, MPI_LONG)
  CHECK_INTEGER(unsigned long, MPI_UNSIGNED_LONG)
  CHECK_INTEGER(short, MPI_SHORT)
  CHECK_INTEGER(uint8_t, MPI_UINT8_T)
  CHECK_FOLD(float, MPI_FLOAT, MPI_SUM, bits(r, i) % 1000, a + b)
  CHECK_FOLD(double, MPI_DOUBLE, MPI_MIN, bits(r, i) % 1000, a < b ? a : b)
  CHECK_FOLD(double complex, MPI_C_DOUBLE_COMPLEX, MPI_SUM, r + i * I, a + b)
  CHECK_FOLD(long double, MPI_LONG_DOUBLE, MPI_SUM, r + i, a + b)
  CHECK(MPI_Allreduce(NULL, NULL, 0, MPI_INT, MPI_SUM, MPI_COMM_WORLD) == MPI_SUCCESS);
}

static void keep_first(void* first, void* then, int* count, MPI_Datatype* type) {
  for (int i = 0; i < *count; ++i) ((int*)then)[i] = ((int*)first)[i];
}

static void check_what_is_the_librarys(void) {
  MPI_Op op;
  MPI_Op_create(keep_first, 0, &op);
  int value = rank + 5;
  MPI_Allreduce(MPI_IN_PLACE, &value, 1, MPI_INT, op, MPI_COMM_WORLD);
  CHECK(value == 5);

  MPI_Comm half;
  MPI_Comm bridge;
  MPI_Comm_split(MPI_COMM_WORLD, rank % 2, rank, &half);
  MPI_Intercomm_create(half, 0, MPI_COMM_WORLD, 1 - rank % 2, 0, &bridge);
  for (int round = 0, one = 1; round < rounds; ++round) {
    MPI_Allreduce(&one, &value, 1, MPI_INT, MPI_SUM, bridge);
    CHECK(value == (ranks + rank % 2) / 2);
  }
}

// Odd ranks see every second int through a derived type, and even ranks plain ints.
static void check_mixed_types(void) {
  enum { count = 300 };
  MPI_Datatype spaced;
  MPI_Type_create_resized(MPI_INT, 0, 2 * sizeof(int), &spaced);
  MPI_Type_commit(&spaced);
  const int step = 1 + rank % 2;
  MPI_Datatype type = step == 2 ? spaced : MPI_INT;
  for (int root = 0; root < ranks; ++root) {
    int data[2 * count] = {0};
    int* all = calloc(2 * count * ranks, sizeof(int));
    for (int i = 0; i < count; ++i) data[i * step] = all[(rank * count + i) * step] = rank * count + i;
    MPI_Allgather(root % 2 ? MPI_IN_PLACE : data, count, type, all, count, type, MPI_COMM_WORLD);
    for (int i = 0; i < count * ranks * step; ++i) CHECK(all[i] == (i % step ? 0 : i / step));
    MPI_Bcast(data, count, type, root, MPI_COMM_WORLD);
    for (int i = 0; i < count * step; ++i) CHECK(data[i] == (i % step ? 0 : root * count + i / step));
    free(all);
  }
}

static void* sum_often(void* comm) {
  int size = 0;
  MPI_Comm_size(*(MPI_Comm*)comm, &size);
  for (int round = 0; round < rounds; ++round) {
    int value = round;
    MPI_Allreduce(MPI_IN_PLACE, &value, 1, MPI_INT, MPI_SUM, *(MPI_Comm*)comm);
    CHECK(value == round * size);
    MPI_Barrier(*(MPI_Comm*)comm);
  }
  return NULL;
}

// The library uses a freed handle again, here for a group of another size.
static void check_many_communicators(void) {
  MPI_Comm kept[80];
  for (int k = 0; k < 160; ++k) {
    MPI_Comm* comm = &kept[k % 80];
    MPI_Comm_split(MPI_COMM_WORLD, rank % (1 + k % 2), -rank, comm);
    sum_often(comm);
    if (k < 80) MPI_Comm_free(comm);
  }
  for (int k = 0; k < 80; ++k) MPI_Comm_free(&kept[k]);
}

static void check_threads(void) {
  MPI_Comm comms[threads];
  pthread_t ids[threads];
  for (int k = 0; k < threads; ++k) MPI_Comm_dup(MPI_COMM_WORLD, &comms[k]);
  for (int k = 0; k < threads; ++k) pthread_create(&ids[k], NULL, sum_often, &comms[k]);
  for (int k = 0; k < threads; ++k) pthread_join(ids[k], NULL);
}

// Rank 1 reaches the collective only once rank 0, which waits in it, has taken its message.
static void check_progress(void) {
  enum { count = 1 << 20 };
  int* data = calloc(count, sizeof(int));
  MPI_Request request = MPI_REQUEST_NULL;
  if (rank == 0) MPI_Irecv(data, count, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_WORLD, &request);
  MPI_Barrier(MPI_COMM_WORLD);
  if (rank == 1) {
    data[count - 1] = 9;
    MPI_Ssend(data, count, MPI_INT, 0, 3, MPI_COMM_WORLD);
  }
  MPI_Comm world = MPI_COMM_WORLD;
  sum_often(&world);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  CHECK(rank > 1 || data[count - 1] == 9);
}

static int class_of(int code) {
  MPI_Error_class(code, &code);
  return code;
}

static void check_errors(void) {
  MPI_Comm world = MPI_COMM_WORLD;
  MPI_Comm_set_errhandler(world, MPI_ERRORS_RETURN);
  MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
  double in[100] = {0};
  double out[100];
#ifndef MPICH  // 5.0 crashes on this, with or without the preload
  CHECK(class_of(MPI_Allreduce(in, out, -1, MPI_DOUBLE, MPI_SUM, world)) == MPI_ERR_COUNT);
#endif
  CHECK(class_of(MPI_Allreduce(in, out, 1, MPI_DOUBLE, MPI_BAND, world)) == MPI_ERR_OP);
  CHECK(class_of(MPI_Allreduce(in, out, 1, MPI_DOUBLE, MPI_OP_NULL, world)) == MPI_ERR_OP);
  CHECK(class_of(MPI_Allreduce(in, out, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_NULL)) == MPI_ERR_COMM);
  CHECK(class_of(MPI_Allreduce(in, in, 2, MPI_DOUBLE, MPI_SUM, world)) == MPI_ERR_BUFFER);
  CHECK(class_of(MPI_Bcast(in, 100, MPI_DOUBLE, ranks, world)) == MPI_ERR_ROOT);
  CHECK(class_of(MPI_Bcast(in, 100, MPI_DATATYPE_NULL, 0, world)) == MPI_ERR_TYPE);
}

int main(int argc, char** argv) {
  int level = 0;
  MPI_Init_thread(&argc, &argv, MPI_THREAD_MULTIPLE, &level);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);
  check_types();
  check_what_is_the_librarys();
  check_mixed_types();
  check_many_communicators();
  check_threads();
  check_progress();
  check_errors();
  MPI_Finalize();
  if (rank == 0) printf("checked: %d\n", ranks);
}
