// The functions of MPI's profiling interface. The program's calls come here first, and the library
// is reached under its PMPI_ names, past our own.

#include <fmt/core.h>
#include <mpi.h>

#include <algorithm>
#include <array>

#include "base/error.hpp"
#include "base/stopwatch.hpp"
#include "parallel/preload/datatypes.hpp"
#include "parallel/preload/lifetime.hpp"
#include "parallel/preload/loaded.hpp"
#include "parallel/preload/profile.hpp"
#include "parallel/preload/serve.hpp"

namespace dist::preload {
namespace {

// Set while our algorithms run, since they call MPI too.
[[gnu::tls_model("initial-exec")]] thread_local bool is_inside = false;

// A failure of ours goes to the communicator's error handler, as one of the library's would.
int fail(MPI_Comm comm) {
  const Error error = current_error();
  const bool is_mismatch =
      std::string_view(error.what()).find("lengths differ") != std::string::npos;
  const int code = is_mismatch ? MPI_ERR_TRUNCATE : MPI_ERR_OTHER;
  fmt::print(stderr, "dist preload: {}\n", error.what());
  PMPI_Comm_call_errhandler(comm, code);
  return code;
}

// The error code; nothing if the call is for the library.
template <class Serve>
std::optional<int> try_ours(MPI_Comm comm, const Serve& serve) {
  Group* group = Group::of(comm);
  if (group == nullptr) return {};
  try {
    is_inside = true;
    const bool is_served = serve(*group);
    is_inside = false;
    return is_served ? std::optional(MPI_SUCCESS) : std::nullopt;
  } catch (...) {
    is_inside = false;
    return fail(comm);
  }
}

template <class Serve, class Library>
int intercept(Collective collective, MPI_Comm comm, int count, MPI_Datatype type,
              const Serve& serve, const Library& library) {
  if (is_inside) return library();
  std::optional<Stopwatch> clock;
  if (is_profiling) clock.emplace();
  const std::optional<int> ours = try_ours(comm, serve);
  const int code = ours ? *ours : library();
  if (clock && code == MPI_SUCCESS)
    count_call(collective, bytes_in(count, type), ours.has_value(), clock->seconds());
  return code;
}

// The library's own function behind PMPI_NAME, which is defined here too.
#define DIST_LIBRARY(name)                                                        \
  [] {                                                                            \
    static const auto function =                                                  \
        reinterpret_cast<decltype(&PMPI_##name)>(next_definition("PMPI_" #name)); \
    return function;                                                              \
  }()

int on_Allreduce(const void* in, void* out, int count, MPI_Datatype type, MPI_Op op,
                 MPI_Comm comm) {
  return intercept(
      Collective::allreduce, comm, count, type,
      [&](Group& group) { return serve_allreduce(group, in, out, count, type, op); },
      [&] { return DIST_LIBRARY(Allreduce)(in, out, count, type, op, comm); });
}

int on_Reduce(const void* in, void* out, int count, MPI_Datatype type, MPI_Op op, int root,
              MPI_Comm comm) {
  return intercept(
      Collective::reduce, comm, count, type, [](Group& /*group*/) { return false; },
      [&] { return DIST_LIBRARY(Reduce)(in, out, count, type, op, root, comm); });
}

int on_Bcast(void* data, int count, MPI_Datatype type, int root, MPI_Comm comm) {
  return intercept(
      Collective::broadcast, comm, count, type,
      [&](Group& group) { return serve_broadcast(group, data, count, type, root); },
      [&] { return DIST_LIBRARY(Bcast)(data, count, type, root, comm); });
}

int on_Allgather(const void* in, int in_count, MPI_Datatype in_type, void* out, int out_count,
                 MPI_Datatype out_type, MPI_Comm comm) {
  return intercept(
      Collective::allgather, comm, out_count, out_type,
      [&](Group& group) {
        return serve_allgather(group, in, in_count, in_type, out, out_count, out_type);
      },
      [&] {
        return DIST_LIBRARY(Allgather)(in, in_count, in_type, out, out_count, out_type, comm);
      });
}

int on_Barrier(MPI_Comm comm) {
  return intercept(Collective::barrier, comm, 0, MPI_BYTE, serve_barrier,
                   [&] { return DIST_LIBRARY(Barrier)(comm); });
}

// A tool that comes first, or wraps Fortran's calls, would pass this rank's calls straight to the
// library.
bool gets_every_call() {
  return std::ranges::all_of(
      std::array{"MPI_Allreduce", "MPI_Bcast", "MPI_Allgather", "MPI_Barrier"},
      [](const char* name) { return is_first_definition(name) && !is_wrapped_for_fortran(name); });
}

int on_Init(int* argc, char*** argv) {
  return start(gets_every_call(), [&] { return DIST_LIBRARY(Init)(argc, argv); });
}

int on_Init_thread(int* argc, char*** argv, int required, int* provided) {
  return start(gets_every_call(),
               [&] { return DIST_LIBRARY(Init_thread)(argc, argv, required, provided); });
}

int on_Finalize() {
  const int code = DIST_LIBRARY(Finalize)();
  write_profile();
  return code;
}

}  // namespace
}  // namespace dist::preload

using namespace dist::preload;

// Fortran's three interfaces convert their handles and special addresses, and then call PMPI_NAME.
// So those calls are served too, whatever the compiler's names. Any other caller means the library.
// NOLINTBEGIN(bugprone-macro-parentheses)
#define DIST_ENTRY_POINTS(name, parameters, arguments)                                   \
  extern "C" [[gnu::visibility("default")]] int MPI_##name parameters {                  \
    return on_##name arguments;                                                          \
  }                                                                                      \
  extern "C" [[gnu::visibility("default")]] int PMPI_##name parameters {                 \
    if (is_in_fortran_bindings(__builtin_return_address(0))) return on_##name arguments; \
    return DIST_LIBRARY(name) arguments;                                                 \
  }
// NOLINTEND(bugprone-macro-parentheses)

// The libraries name the parameters of these functions in different ways.
// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
// clang-format off
DIST_ENTRY_POINTS(Allreduce,
                  (const void* in, void* out, int count, MPI_Datatype type, MPI_Op op, MPI_Comm comm),
                  (in, out, count, type, op, comm))
DIST_ENTRY_POINTS(Reduce,
                  (const void* in, void* out, int count, MPI_Datatype type, MPI_Op op, int root,
                   MPI_Comm comm),
                  (in, out, count, type, op, root, comm))
DIST_ENTRY_POINTS(Bcast, (void* data, int count, MPI_Datatype type, int root, MPI_Comm comm),
                  (data, count, type, root, comm))
DIST_ENTRY_POINTS(Allgather,
                  (const void* in, int in_count, MPI_Datatype in_type, void* out, int out_count,
                   MPI_Datatype out_type, MPI_Comm comm),
                  (in, in_count, in_type, out, out_count, out_type, comm))
DIST_ENTRY_POINTS(Barrier, (MPI_Comm comm), (comm))
DIST_ENTRY_POINTS(Init, (int* argc, char*** argv), (argc, argv))
DIST_ENTRY_POINTS(Init_thread, (int* argc, char*** argv, int required, int* provided),
                  (argc, argv, required, provided))
DIST_ENTRY_POINTS(Finalize, (), ())
// clang-format on
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
