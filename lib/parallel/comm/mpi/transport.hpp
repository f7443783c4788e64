#pragma once

#include <mpi.h>

#include <vector>

#include "parallel/comm/mpi.hpp"

namespace dist::mpi {

// Throws RunError with the library's own words unless `code` is MPI_SUCCESS.
void check(int code);

// Bytes as a count of a datatype. MPI 3 counts in int, so a longer run is one item of its own type.
class ByteRun {
 public:
  explicit ByteRun(std::size_t bytes);
  ByteRun(const ByteRun&) = delete;
  ByteRun& operator=(const ByteRun&) = delete;
  // MPI keeps a freed type for the operations that still use it.
  ~ByteRun() {
    if (type_ != MPI_BYTE) MPI_Type_free(&type_);
  }

  int count() const { return count_; }
  MPI_Datatype type() const { return type_; }

 private:
  int count_;
  MPI_Datatype type_ = MPI_BYTE;
};

// Owns a communicator.
class Communicator {
 public:
  Communicator() = default;
  Communicator(Communicator&& other) noexcept
      : handle_(std::exchange(other.handle_, MPI_COMM_NULL)) {}
  ~Communicator();

  MPI_Comm get() const { return handle_; }
  MPI_Comm* out() { return &handle_; }

 private:
  MPI_Comm handle_ = MPI_COMM_NULL;
};

// Collective. The ranks of any intracommunicator, on a communicator of their own whose errors
// throw. None of the parent's attributes is copied. `threading` says how soon a waiting rank
// sleeps.
Comm group_of(MPI_Comm parent, Threading threading);

class MpiTransport final : public Transport {
 public:
  MpiTransport(Communicator communicator, std::vector<Place> places, Threading threading);

  MPI_Comm handle() const { return communicator_.get(); }

  int rank() const override { return rank_; }
  int size() const override { return static_cast<int>(places_.size()); }
  const Place& place(int rank) const override { return places_[rank]; }
  bool in_one_process() const override { return false; }

  Ticket start_send(ConstBytes data, int to, Tag tag) override;
  Ticket start_recv(Bytes data, int from, Tag tag) override;
  std::size_t wait(Ticket& ticket) override;
  void abandon(Ticket ticket) noexcept override;
  Envelope probe(int from, Tag tag) override;
  void await(const std::function<bool()>& ready, int from) override;
  void announce() override {
    if (cores_) cores_->note(rank_);
  }
  void watch_cores(const CoreTable& cores) override { cores_ = cores; }
  std::unique_ptr<Transport> split(int color) override;
  std::unique_ptr<Transport> duplicate() override;
  void abort(const std::exception_ptr& error) override;

 private:
  template <class Poll>
  auto poll_with_backoff(const Poll& poll, double busy_seconds);
  bool may_share_core() const;
  std::optional<std::size_t> test(Ticket& ticket);
  std::optional<Envelope> try_probe(int from, Tag tag);

  Communicator communicator_;
  std::vector<Place> places_;
  Threading threading_;
  int rank_ = 0;
  bool is_alone_on_node_ = false;
  std::optional<CoreTable> cores_;
};

}  // namespace dist::mpi
