// What a rank sees of its simulated host. The linker sends each call of NAME to __wrap_NAME.

#include <mpi.h>

#include <chrono>
#include <cmath>
#include <string>
#include <string_view>

namespace {

std::chrono::system_clock::time_point last_message_call;  // in real time

int noted(int code) {
  last_message_call = std::chrono::system_clock::now();
  return code;
}

}  // namespace

// NOLINTBEGIN(bugprone-reserved-identifier,readability-identifier-naming)
extern "C" {

char* __real_getenv(const char* name);
double simgrid_get_clock();
long sg_actor_self_get_pid();

// The ranks share one environment, so each is given its number here.
char* __wrap_getenv(const char* name) {
  if (std::string_view(name) != "PMI_RANK") return __real_getenv(name);
  static std::string rank = std::to_string(sg_actor_self_get_pid() - 1);
  return rank.data();
}

// std::chrono::steady_clock::now(), in nanoseconds. It starts decades ahead of the host's clock, or
// the deadline of a sleeping thread would have passed already, and the thread would spin.
std::int64_t __wrap__ZNSt6chrono3_V212steady_clock3nowEv() {
  int is_running = 0, has_ended = 0;
  MPI_Initialized(&is_running);
  MPI_Finalized(&has_ended);
  // MPI_Wtime adds the computation since the last call, but lets other ranks run, and so evicts
  // this one from the caches. That would make timing a wait cost more than the wait.
  const bool has_computed =
      std::chrono::system_clock::now() - last_message_call > std::chrono::microseconds(20);
  const double seconds =
      has_computed && is_running != 0 && has_ended == 0 ? MPI_Wtime() : simgrid_get_clock();
  if (has_computed) noted(0);
  return std::chrono::nanoseconds(std::chrono::years(50)).count() + std::llround(1e9 * seconds);
}

// Polling makes the simulation crawl, and a rank has its node to itself.
int __wrap_MPI_Test(MPI_Request* request, int* is_done, MPI_Status* status) {
  *is_done = 1;
  return noted(MPI_Wait(request, status));
}
int __wrap_MPI_Isend(const void* data, int count, MPI_Datatype type, int to, int tag, MPI_Comm comm,
                     MPI_Request* request) {
  return noted(PMPI_Isend(data, count, type, to, tag, comm, request));
}
int __wrap_MPI_Irecv(void* data, int count, MPI_Datatype type, int from, int tag, MPI_Comm comm,
                     MPI_Request* request) {
  return noted(PMPI_Irecv(data, count, type, from, tag, comm, request));
}
int __wrap_MPI_Iprobe(int from, int tag, MPI_Comm comm, int* is_found, MPI_Status* status) {
  *is_found = 1;
  return MPI_Probe(from, tag, comm, status);
}

int __wrap_MPI_Get_elements_x(MPI_Status* status, MPI_Datatype type, MPI_Count* count) {
  int items = 0;
  const int code = MPI_Get_count(status, type, &items);
  *count = items;
  return code;
}
}
// NOLINTEND(bugprone-reserved-identifier,readability-identifier-naming)
