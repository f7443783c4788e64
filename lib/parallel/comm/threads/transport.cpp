#include <numeric>
#include <thread>

#include "parallel/comm/threads.hpp"
#include "parallel/comm/threads/world.hpp"

namespace dist {
namespace threads {
namespace {

// Sends up to this size end at once, as they do in MPI libraries.
constexpr std::size_t buffered_bytes = 4096;

// A ticket is a Transfer's address, plus one on the sending side; 0 is a buffered send.
constexpr Transport::Ticket sending = 1;

Transfer* transfer_of(Transport::Ticket ticket) {
  return reinterpret_cast<Transfer*>(ticket & ~sending);  // NOLINT(performance-no-int-to-ptr)
}

class ThreadTransport final : public Transport {
 public:
  // `members` are ranks of the world.
  ThreadTransport(std::shared_ptr<World> world, int group, std::vector<int> members, int rank)
      : world_(std::move(world)), group_(group), members_(std::move(members)), rank_(rank) {}
  ~ThreadTransport() override {
    if (is_duplicate_) world_->count_duplicates(-1);
  }

  int rank() const override { return rank_; }
  int size() const override { return static_cast<int>(members_.size()); }
  const Place& place(int rank) const override { return world_->place(members_[rank]); }
  bool in_one_process() const override { return true; }

  Ticket start_send(ConstBytes data, int to, Tag tag) override {
    world_->throw_if_failed();
    world_->delay(me());
    world_->note_core(me());
    const bool buffer = !world_->options().strict && data.size() <= buffered_bytes;
    Transfer* transfer = mailbox(to).post_send({group_, rank_, tag}, to, data, buffer);
    world_->wake(members_[to]);
    return buffer ? 0 : reinterpret_cast<Ticket>(transfer) | sending;
  }

  Ticket start_recv(Bytes data, int from, Tag tag) override {
    Transfer* transfer = mailbox(rank_).post_recv({group_, from, tag}, rank_, data);
    if (transfer->matched()) {
      const int sender = transfer->address.from;
      if (sender != any_rank) world_->wake(members_[sender]);
    }
    return reinterpret_cast<Ticket>(transfer);
  }

  std::size_t wait(Ticket& ticket) override {
    if (ticket == 0) return 0;
    Transfer* transfer = transfer_of(ticket);
    const bool sends = (ticket & sending) != 0;
    world_->wait({me(), sends ? "to send to" : "to receive from",
                  in_world(sends ? transfer->to : transfer->address.from),
                  [transfer] { return transfer->matched(); }});
    transfer->complete();
    const std::size_t bytes = transfer->source.size();
    mailbox(transfer->to).release(transfer);
    return bytes;
  }

  void abandon(Ticket ticket) noexcept override {
    if (Transfer* transfer = transfer_of(ticket)) mailbox(transfer->to).release(transfer);
  }

  Envelope probe(int from, Tag tag) override {
    const Address wanted{group_, from, tag};
    while (true) {
      if (const auto next = mailbox(rank_).peek(wanted)) return *next;
      world_->wait({me(), "for a message from", in_world(from),
                    [this, &wanted] { return mailbox(rank_).peek(wanted).has_value(); }});
    }
  }

  void await(const std::function<bool()>& ready, int from) override {
    world_->wait({me(), "in shared memory for", in_world(from), ready});
  }

  void announce() override {
    world_->note_core(me());
    for (const int member : members_) world_->wake(member);
  }

  std::unique_ptr<Transport> split(int color) override { return subgroup(color); }

  std::unique_ptr<Transport> duplicate() override {
    std::unique_ptr<ThreadTransport> copy = subgroup(0);
    copy->is_duplicate_ = true;
    world_->count_duplicates(+1);
    return copy;
  }

  void abort(const std::exception_ptr& error) override { world_->fail(error); }

 private:
  int me() const { return members_[rank_]; }
  int in_world(int rank) const { return rank == any_rank ? any_rank : members_[rank]; }
  Mailbox& mailbox(int rank) { return world_->mailbox(members_[rank]); }

  void send(std::span<int> data, int to) {
    finish(start_send(bytes_of(data), to, Tag::collective));
  }
  void recv(std::span<int> data, int from) {
    finish(start_recv(writable_bytes_of(data), from, Tag::collective));
  }
  void finish(Ticket ticket) {
    try {
      wait(ticket);
    } catch (...) {
      abandon(ticket);
      throw;
    }
  }

  std::unique_ptr<ThreadTransport> subgroup(int color) {
    // Every rank's color, then a group number: disjoint groups can share one.
    std::vector<int> table(size() + 1, color);
    if (rank_ == 0) {
      table.back() = world_->new_group();
      for (int other = 1; other < size(); ++other) recv({&table[other], 1}, other);
      for (int other = 1; other < size(); ++other) send(table, other);
    } else {
      send({&color, 1}, 0);
      recv(table, 0);
    }
    std::vector<int> members;
    int new_rank = 0;
    for (int other = 0; other < size(); ++other) {
      if (other == rank_) new_rank = static_cast<int>(members.size());
      if (table[other] == color) members.push_back(members_[other]);
    }
    return std::make_unique<ThreadTransport>(world_, table.back(), std::move(members), new_rank);
  }

  std::shared_ptr<World> world_;
  int group_;
  std::vector<int> members_;
  int rank_;
  bool is_duplicate_ = false;
};

Comm whole(const std::shared_ptr<World>& world, int ranks, int rank) {
  std::vector<int> members(ranks);
  std::iota(members.begin(), members.end(), 0);
  return Comm(std::make_unique<ThreadTransport>(world, 0, std::move(members), rank));
}

}  // namespace
}  // namespace threads

void run_on_threads(int ranks, const std::function<void(Comm&)>& body,
                    const ThreadOptions& options) {
  if (ranks < 1) throw std::invalid_argument("a group needs at least one rank");
  const auto world = std::make_shared<threads::World>(ranks, options);
  const auto run = [&](int rank) {
    try {
      Comm comm = threads::whole(world, ranks, rank);
      body(comm);
    } catch (...) {
      world->fail(std::current_exception());
    }
    world->rank_ended();
  };

  std::vector<std::thread> others;
  try {
    for (int rank = 1; rank < ranks; ++rank) others.emplace_back(run, rank);
    run(0);
  } catch (...) {
    world->fail(std::current_exception());  // the system has no more threads to give
  }
  for (std::thread& other : others) other.join();
  if (const std::exception_ptr error = world->first_error()) std::rethrow_exception(error);
}

Comm solo_comm() {
  return threads::whole(std::make_shared<threads::World>(1, ThreadOptions{}), 1, 0);
}

}  // namespace dist
