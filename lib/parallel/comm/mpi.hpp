#pragma once

// The MPI transport: every rank a process.

#include "base/error.hpp"
#include "parallel/comm/comm.hpp"

namespace dist {

// Whether two threads of a rank will communicate at once. That makes every message slower.
enum class Threading { single, multiple };

// Starts MPI, which a process can do once.
class MpiSession {
 public:
  explicit MpiSession(Threading threading = Threading::single);

  Comm& world() { return *world_; }
  // Collective. Ends MPI; every Comm made from world() must be gone. A rank that exits without it
  // makes the launcher stop the others.
  void finalize();
  // Ends every rank with this exit status.
  [[noreturn]] static void abort(ExitStatus status);

 private:
  std::optional<Comm> world_;
};

// Such as "Open MPI v4.1.4". Needs no session.
std::string mpi_library_version();
inline bool library_is_open_mpi() { return mpi_library_version().starts_with("Open MPI"); }

}  // namespace dist
