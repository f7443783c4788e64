#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <cstdlib>

#include "base/machine.hpp"
#include "parallel/comm/mpi/transport.hpp"

namespace dist {
namespace {

std::vector<Place> find_places(MPI_Comm world) {
  struct Record {
    int node;
    std::array<char, MPI_MAX_PROCESSOR_NAME> host;
  } mine{};
  int length = 0;
  mpi::check(MPI_Get_processor_name(mine.host.data(), &length));

  // A node is identified by its lowest rank.
  mpi::Communicator node;
  mpi::check(MPI_Comm_split_type(world, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, node.out()));
  mpi::check(MPI_Comm_rank(world, &mine.node));
  mpi::check(MPI_Bcast(&mine.node, 1, MPI_INT, 0, node.get()));

  int size = 0;
  mpi::check(MPI_Comm_size(world, &size));
  std::vector<Record> records(size);
  mpi::check(
      MPI_Allgather(&mine, sizeof mine, MPI_BYTE, records.data(), sizeof mine, MPI_BYTE, world));
  std::vector<Place> places;
  places.reserve(records.size());
  for (const Record& record : records) places.push_back({record.host.data(), record.node});
  return places;
}

// PMIx talks to the launcher over TCP on this host, and writes twice before it reads. So Nagle's
// algorithm would hold MPI_Finalize back for a delayed acknowledgement, which takes 40 ms.
void send_to_launcher_at_once() {
  constexpr int most_descriptors = 64;  // that connection is among the first that MPI opens
  for (int descriptor = STDERR_FILENO + 1; descriptor < most_descriptors; ++descriptor) {
    sockaddr_in peer{};
    socklen_t size = sizeof peer;
    if (getpeername(descriptor, reinterpret_cast<sockaddr*>(&peer), &size) != 0) continue;
    if (peer.sin_family != AF_INET || peer.sin_addr.s_addr != htonl(INADDR_LOOPBACK)) continue;
    const int on = 1;
    setsockopt(descriptor, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
  }
}

}  // namespace

Comm mpi::group_of(MPI_Comm parent, Threading threading) {
  Communicator own;
  check(MPI_Comm_split(parent, 0, 0, own.out()));
  check(MPI_Comm_set_errhandler(own.get(), MPI_ERRORS_RETURN));
  std::vector<Place> places = find_places(own.get());
  return Comm(std::make_unique<MpiTransport>(std::move(own), std::move(places), threading));
}

MpiSession::MpiSession(Threading threading) {
  // Lets a TunedAllreduce be chosen later. With none chosen, Open MPI decides as it always does.
  setenv("OMPI_MCA_coll_tuned_use_dynamic_rules", "1", /*replace=*/0);
  // Open MPI locks on every message at any level above MPI_THREAD_SINGLE.
  const int wanted = threading == Threading::multiple ? MPI_THREAD_MULTIPLE : MPI_THREAD_SINGLE;
  int provided = 0;
  MPI_Init_thread(nullptr, nullptr, wanted, &provided);
  if (provided < wanted) {
    throw RunError("MPI", "this library was built without MPI_THREAD_MULTIPLE",
                   "use another build of it, or --transport threads on one node");
  }
  mpi::check(MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN));
  world_ = mpi::group_of(MPI_COMM_WORLD, threading);
  // Every rank has attached by now. MPICH would leave its segment behind if one were killed.
  unlink_shared_memory(getpid(), "mpich_shm_");
}

void MpiSession::finalize() {
  world_.reset();
  send_to_launcher_at_once();
  MPI_Finalize();
}

void MpiSession::abort(ExitStatus status) {
  MPI_Abort(MPI_COMM_WORLD, static_cast<int>(status));
  std::_Exit(static_cast<int>(status));
}

std::string mpi_library_version() {
  std::array<char, MPI_MAX_LIBRARY_VERSION_STRING> text{};
  int length = 0;
  MPI_Get_library_version(text.data(), &length);
  const std::string version = text.data();
  return version.substr(0, version.find_first_of(",\n"));
}

}  // namespace dist
