#include "parallel/comm/mpi/transport.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <bit>
#include <climits>

#include <thread>

#include "base/stopwatch.hpp"

namespace dist::mpi {
namespace {

constexpr double brief_busy_seconds = 20e-6;
constexpr double shared_busy_seconds = 5e-3;
// Many time slices. A rank that sleeps through another program's slice may wake on its partner's
// core, where each of the library's own waits then takes a slice.
constexpr double long_busy_seconds = 50e-3;

// A request is a pointer in one library and an int in another.
union Handle {
  Transport::Ticket ticket;
  MPI_Request request;
};

MPI_Request request_of(Transport::Ticket ticket) { return std::bit_cast<Handle>(ticket).request; }

Transport::Ticket ticket_of(MPI_Request request) {
  Handle handle{};
  handle.request = request;
  return std::bit_cast<Transport::Ticket>(handle);
}

int source_of(int from) { return from == any_rank ? MPI_ANY_SOURCE : from; }
int number_of(Tag tag) { return tag == Tag::any ? MPI_ANY_TAG : static_cast<int>(tag); }

std::size_t bytes_in(MPI_Status status) {
  MPI_Count bytes = 0;
  MPI_Get_elements_x(&status, MPI_BYTE, &bytes);
  return static_cast<std::size_t>(bytes);
}

std::size_t outcome(int code, const MPI_Status& status) {
  if (code == MPI_SUCCESS) return bytes_in(status);
  int kind = 0;
  MPI_Error_class(code, &kind);
  if (kind != MPI_ERR_TRUNCATE) check(code);
  return Transport::too_long;
}

}  // namespace

void check(int code) {
  if (code == MPI_SUCCESS) return;
  std::array<char, MPI_MAX_ERROR_STRING> text{};
  int length = 0;
  MPI_Error_string(code, text.data(), &length);
  throw RunError("MPI", text.data());
}

ByteRun::ByteRun(std::size_t bytes) : count_(bytes <= INT_MAX ? static_cast<int>(bytes) : 1) {
  if (bytes <= INT_MAX) return;
  constexpr int block_bytes = 1 << 30;
  MPI_Datatype block = MPI_DATATYPE_NULL;
  check(MPI_Type_contiguous(block_bytes, MPI_BYTE, &block));
  const std::array lengths{static_cast<int>(bytes / block_bytes),
                           static_cast<int>(bytes % block_bytes)};
  const std::array<MPI_Aint, 2> offsets{0, static_cast<MPI_Aint>(bytes - lengths[1])};
  const std::array<MPI_Datatype, 2> types{block, MPI_BYTE};
  check(MPI_Type_create_struct(2, lengths.data(), offsets.data(), types.data(), &type_));
  check(MPI_Type_commit(&type_));
  MPI_Type_free(&block);
}

Communicator::~Communicator() {
  int finalized = 0;
  MPI_Finalized(&finalized);
  if (handle_ != MPI_COMM_NULL && finalized == 0) MPI_Comm_free(&handle_);
}

MpiTransport::MpiTransport(Communicator communicator, std::vector<Place> places,
                           Threading threading)
    : communicator_(std::move(communicator)), places_(std::move(places)), threading_(threading) {
  check(MPI_Comm_rank(handle(), &rank_));
  is_alone_on_node_ = std::ranges::count(places_, places_[rank_].node, &Place::node) == 1;
}

bool MpiTransport::may_share_core() const {
  if (threading_ == Threading::multiple) return true;
  return cores_ ? cores_->shares_core(rank_) : !is_alone_on_node_;
}

// Polls with back-off: busily at first, and then with sleeps of an eighth of the time waited so
// far. That adds little latency to a short wait, and uses little CPU in a long one. The library
// yields within a poll too, if it knows that ranks outnumber cores.
template <class Poll>
auto MpiTransport::poll_with_backoff(const Poll& poll, double busy_seconds) {
  constexpr double longest_sleep_seconds = 250e-6;
  const Stopwatch waited;
  while (true) {
    if (const auto result = poll()) return result;
    const double seconds = waited.seconds();
    if (seconds >= busy_seconds) {
      const double pause = std::min(seconds / 8, longest_sleep_seconds);
      std::this_thread::sleep_for(std::chrono::duration<double>(pause));
    } else if (may_share_core()) {
      std::this_thread::yield();
    }
  }
}

Transport::Ticket MpiTransport::start_send(ConstBytes data, int to, Tag tag) {
  announce();
  const ByteRun run(data.size());
  MPI_Request request = MPI_REQUEST_NULL;
  check(MPI_Isend(data.data(), run.count(), run.type(), to, number_of(tag), handle(), &request));
  return ticket_of(request);
}

Transport::Ticket MpiTransport::start_recv(Bytes data, int from, Tag tag) {
  const ByteRun run(data.size());
  MPI_Request request = MPI_REQUEST_NULL;
  check(MPI_Irecv(data.data(), run.count(), run.type(), source_of(from), number_of(tag), handle(),
                  &request));
  return ticket_of(request);
}

// MPI_Wait only spins, and so wastes a whole time slice when what it waits for needs this core. A
// lone thread never sleeps here, though: a long message moves only while it calls MPI.
std::size_t MpiTransport::wait(Ticket& ticket) {
  const auto poll = [&] { return test(ticket); };
  if (threading_ == Threading::multiple) return *poll_with_backoff(poll, brief_busy_seconds);
  constexpr int spins = 100;
  for (int i = 0; i < spins; ++i) {
    if (const auto bytes = poll()) return *bytes;
  }
  return *poll_with_backoff(poll, std::numeric_limits<double>::infinity());
}

std::optional<std::size_t> MpiTransport::test(Ticket& ticket) {
  MPI_Request request = request_of(ticket);
  MPI_Status status{};
  int done = 0;
  const int code = MPI_Test(&request, &done, &status);
  ticket = ticket_of(request);
  if (code == MPI_SUCCESS && done == 0) return std::nullopt;
  return outcome(code, status);
}

void MpiTransport::abandon(Ticket ticket) noexcept {
  MPI_Request request = request_of(ticket);
  if (request == MPI_REQUEST_NULL) return;
  MPI_Cancel(&request);
  MPI_Request_free(&request);
}

Envelope MpiTransport::probe(int from, Tag tag) {
  return *poll_with_backoff([&] { return try_probe(from, tag); }, brief_busy_seconds);
}

std::optional<Envelope> MpiTransport::try_probe(int from, Tag tag) {
  // Open MPI looks first and takes in new messages after, so it finds them on the second try.
  for (int tries = 0; tries < 2; ++tries) {
    MPI_Status status{};
    int found = 0;
    check(MPI_Iprobe(source_of(from), number_of(tag), handle(), &found, &status));
    if (found != 0) return Envelope{status.MPI_SOURCE, Tag{status.MPI_TAG}, bytes_in(status)};
  }
  return std::nullopt;
}

void MpiTransport::await(const std::function<bool()>& ready, int /*from*/) {
  const auto poll = [&] {
    if (ready()) return true;
    // The other rank may be held up by a send of ours, which moves only while we call MPI.
    int found = 0;
    check(MPI_Iprobe(rank_, number_of(Tag::collective), handle(), &found, MPI_STATUS_IGNORE));
    return ready();
  };
  const double busy_seconds = may_share_core() ? shared_busy_seconds : long_busy_seconds;
  poll_with_backoff(poll, threading_ == Threading::multiple ? brief_busy_seconds : busy_seconds);
}

std::unique_ptr<Transport> MpiTransport::split(int color) {
  std::vector<int> colors(places_.size());
  check(MPI_Allgather(&color, 1, MPI_INT, colors.data(), 1, MPI_INT, handle()));
  std::vector<Place> places;
  for (int other = 0; other < size(); ++other) {
    if (colors[other] == color) places.push_back(places_[other]);
  }
  Communicator part;
  check(MPI_Comm_split(handle(), color, rank_, part.out()));
  return std::make_unique<MpiTransport>(std::move(part), std::move(places), threading_);
}

std::unique_ptr<Transport> MpiTransport::duplicate() {
  Communicator copy;
  check(MPI_Comm_dup(handle(), copy.out()));
  return std::make_unique<MpiTransport>(std::move(copy), places_, threading_);
}

void MpiTransport::abort(const std::exception_ptr& error) {
  ExitStatus status = ExitStatus::failed;
  try {
    std::rethrow_exception(error);
  } catch (const std::exception& cause) {
    if (const auto* known = dynamic_cast<const Error*>(&cause)) status = known->status();
    fmt::print(stderr, "dist: rank {}: {}\n", rank_, cause.what());
  }
  MpiSession::abort(status);
}

}  // namespace dist::mpi
