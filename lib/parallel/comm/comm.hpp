#pragma once

#include <atomic>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#include "parallel/comm/profile.hpp"
#include "parallel/comm/transport.hpp"

namespace dist {

template <class T>
concept Sendable = std::is_trivially_copyable_v<T>;

// A span, vector, array or string of Sendable items.
template <class R>
concept Items = requires(R& items) {
  items.size();
  requires Sendable<std::remove_pointer_t<decltype(items.data())>>;
};

template <Items R>
ConstBytes bytes_of(const R& items) {
  return std::as_bytes(std::span{items.data(), items.size()});
}

template <Items R>
Bytes writable_bytes_of(R&& items) {
  return std::as_writable_bytes(std::span{items.data(), items.size()});
}

// A send or receive under way. Its buffer and its Comm must outlive it. One that is dropped
// unfinished is withdrawn if it still can be, which is meant for unwinding only.
class [[nodiscard]] Request {
 public:
  Request() = default;  // already finished
  Request(Request&& other) noexcept { *this = std::move(other); }
  Request& operator=(Request&& other) noexcept;
  ~Request() {
    if (transport_ != nullptr) transport_->abandon(ticket_);
  }

  // May be called again after the end.
  void wait();

 private:
  friend class Comm;
  struct Expected {
    int from;
    std::size_t bytes;
    bool may_be_shorter = false;
  };

  Request(Transport& transport, Profile* profile, Transport::Ticket ticket,
          std::optional<Expected> expected)
      : transport_(&transport), profile_(profile), ticket_(ticket), expected_(expected) {}
  // Returns the size of the message.
  std::size_t finish();

  Transport* transport_ = nullptr;
  Profile* profile_ = nullptr;
  Transport::Ticket ticket_ = 0;
  std::optional<Expected> expected_;
};

void wait_all(std::span<Request> requests);

// A group of ranks. Get one from run_ranks, solo_comm or MpiSession.
//
// Messages from one rank with one tag arrive in the order sent. A receive names the exact size,
// and any other size is an error; probe() tells the size. A send may block until it is received.
// Two threads may send, receive and probe on a duplicate() at once; a collective needs its Comm
// to itself.
class Comm {
 public:
  explicit Comm(std::unique_ptr<Transport> transport);

  int rank() const { return rank_; }
  int size() const { return static_cast<int>(nodes_.size()); }
  // The rank `offset` away from ours; empty past either end.
  std::optional<int> rank_at(int offset) const {
    const int other = rank_ + offset;
    return 0 <= other && other < size() ? std::optional{other} : std::nullopt;
  }
  // The same around a ring, for |offset| <= size().
  int rank_around(int offset) const { return (rank_ + offset + size()) % size(); }

  const std::string& host(int rank) const { return transport_->place(rank).host; }
  // Nodes are numbered from 0, in the order of their lowest ranks.
  int node(int rank) const { return nodes_[rank]; }
  int node_count() const { return node_count_; }
  int ranks_on_my_node() const;

  template <Items R>
  Request start_send(const R& items, int to, Tag tag = Tag::plain) {
    return start_send_bytes(bytes_of(items), to, tag);
  }
  template <Items R>
  Request start_recv(R&& items, int from, Tag tag = Tag::plain) {
    return start_recv_bytes(writable_bytes_of(items), from, tag);
  }
  template <Items R>
  void send(const R& items, int to, Tag tag = Tag::plain) {
    start_send(items, to, tag).wait();
  }
  template <Items R>
  void recv(R&& items, int from, Tag tag = Tag::plain) {
    start_recv(items, from, tag).wait();
  }
  // Both at once, so that ranks facing each other cannot deadlock. An empty side is skipped.
  template <Items Out, Items In>
  void send_recv(const Out& out, std::optional<int> to, In&& in, std::optional<int> from,
                 Tag tag = Tag::plain) {
    send_recv_bytes(bytes_of(out), to, writable_bytes_of(in), from, tag);
  }

  // The same for a message that may be shorter than `room`. Returns the part that it fills.
  Bytes send_recv_up_to(ConstBytes out, int to, Bytes room, int from, Tag tag);

  template <Sendable T>
  void send_value(const T& value, int to, Tag tag = Tag::plain) {
    send(std::span{&value, 1}, to, tag);
  }
  template <Sendable T>
  T recv_value(int from, Tag tag = Tag::plain) {
    T value{};
    recv(std::span{&value, 1}, from, tag);
    return value;
  }

  // Sleeps until there is a message. Tag::any also sees those of collectives on this Comm.
  Envelope probe(int from, Tag tag) {
    return Profile::waiting(profile(), [&] { return transport_->probe(from, tag); });
  }

  // Collective. The ranks that give the same color (0 or more) form a group, in their old order.
  Comm split(int color);
  // Collective. The same ranks with messages of their own, as a second thread needs.
  Comm duplicate();

  // Ends the run on every rank, for a thread that cannot throw to its rank's caller. Under MPI it
  // prints the error and exits; on threads it returns, and every wait from then on throws.
  void abort(const std::exception_ptr& error) { transport_->abort(error); }

  // By this rank, through this Comm and all that are related to it by split or duplicate.
  std::int64_t bytes_sent() const { return family_->bytes_sent.load(std::memory_order_relaxed); }
  // Of the same family, from now on. It reads the clock around every wait, so it is off by default.
  void start_profile() { family_->profile = std::make_shared<Profile>(); }
  void share_profile_of(const Comm& other) { family_->profile = other.family_->profile; }
  Profile* profile() const { return family_->profile.get(); }
  [[nodiscard]] Profile::Scope phase(Profile::Phase phase) const { return {profile(), phase}; }
  // Where notices such as "shared memory is short" go; standard error by default.
  void on_warning(std::function<void(std::string_view)> handler) {
    family_->warn = std::move(handler);
  }

  // For the collectives.
  Transport& transport() { return *transport_; }
  void warn(std::string_view message) const { family_->warn(message); }
  void count_sent(std::size_t bytes) {
    family_->bytes_sent.fetch_add(static_cast<std::int64_t>(bytes), std::memory_order_relaxed);
    if (profile() == nullptr) return;
    profile()->current().bytes += static_cast<std::int64_t>(bytes);
    ++profile()->current().messages;
  }
  std::shared_ptr<void>& workspace() { return workspace_; }

 private:
  struct Family {
    std::atomic<std::int64_t> bytes_sent = 0;
    std::function<void(std::string_view)> warn;
    std::shared_ptr<Profile> profile;
  };

  Comm(std::unique_ptr<Transport> transport, std::shared_ptr<Family> family);
  Request start_send_bytes(ConstBytes data, int to, Tag tag);
  Request start_recv_bytes(Bytes data, int from, Tag tag);
  void send_recv_bytes(ConstBytes out, std::optional<int> to, Bytes in, std::optional<int> from,
                       Tag tag);
  void check_rank(int other) const;

  std::unique_ptr<Transport> transport_;
  std::shared_ptr<Family> family_;
  int rank_;
  std::vector<int> nodes_;
  int node_count_ = 0;
  std::shared_ptr<void> workspace_;
};

}  // namespace dist
