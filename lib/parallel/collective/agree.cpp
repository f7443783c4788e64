#include "parallel/collective/agree.hpp"

#include <fmt/core.h>

#include "parallel/collective/allreduce.hpp"
#include "parallel/collective/broadcast.hpp"

namespace dist {

void throw_first_error(Comm& comm, const std::optional<Error>& mine) {
  const int first = allreduce(comm, mine ? comm.rank() : comm.size(), Min{});
  if (first == comm.size()) return;
  const ExitStatus status = broadcast(comm, mine ? mine->status() : ExitStatus::failed, first);
  std::string message = mine ? mine->what() : "";
  broadcast_resizing(comm, message, first);
  // No rank may end the group while another still waits for the message.
  barrier(comm);
  if (status == ExitStatus::interrupted) throw AgreedStop(message);
  throw AgreedError(Error(status, message));
}

void on_first_rank(Comm& comm, const std::function<void()>& step) {
  agree(comm, [&] {
    if (comm.rank() == 0) step();
  });
}

Error naming_rank(const Comm& comm, const Error& error) {
  return {error.status(),
          fmt::format("rank {} on {}: {}", comm.rank(), comm.host(comm.rank()), error.what())};
}

}  // namespace dist
