// What a rank sees of its simulated host. The linker sends each call of NAME to __wrap_NAME.

#include <mpi.h>

#include <chrono>
#include <cmath>
#include <string>
#include <string_view>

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

// std::chrono::steady_clock::now(). It starts decades ahead of the host's clock, or the deadline of
// a sleeping thread would have passed already, and the thread would spin.
std::chrono::steady_clock::time_point __wrap__ZNSt6chrono3_V212steady_clock3nowEv() {
  int is_running = 0, has_ended = 0;
  MPI_Initialized(&is_running);
  MPI_Finalized(&has_ended);
  const double seconds = is_running != 0 && has_ended == 0 ? MPI_Wtime() : simgrid_get_clock();
  return std::chrono::steady_clock::time_point(
      std::chrono::years(50) + std::chrono::nanoseconds(std::llround(1e9 * seconds)));
}

// Polling makes the simulation crawl, and a rank has its node to itself.
int __wrap_MPI_Test(MPI_Request* request, int* is_done, MPI_Status* status) {
  *is_done = 1;
  return MPI_Wait(request, status);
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
