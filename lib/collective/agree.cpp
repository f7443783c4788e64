#include "collective/agree.hpp"

#include "collective/allreduce.hpp"
#include "collective/broadcast.hpp"

namespace dist {

void throw_first_error(Comm& comm, const std::optional<Error>& mine) {
  const int first = allreduce(comm, mine ? comm.rank() : comm.size(), Min{});
  if (first == comm.size()) return;
  const ExitStatus status = broadcast(comm, mine ? mine->status() : ExitStatus::failed, first);
  std::string message = mine ? mine->what() : "";
  broadcast_resizing(comm, message, first);
  // No rank may end the group while another still waits for the message.
  barrier(comm);
  throw AgreedError(Error(status, message));
}

}  // namespace dist
