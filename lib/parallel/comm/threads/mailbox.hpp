#pragma once

#include <atomic>
#include <deque>
#include <mutex>
#include <vector>

#include "parallel/comm/transport.hpp"

namespace dist::threads {

// What a send and a receive must agree on. `group` tells communicators apart.
struct Address {
  int group = 0;
  int from = 0;
  Tag tag = Tag::plain;
};

// One message, shared by its sender and its receiver. Once both have come, whichever waits first
// copies it, straight from one buffer to the other.
struct alignas(64) Transfer {
  enum class State { unmatched, matched, copying, done };

  bool matched() const { return state.load() != State::unmatched; }
  // Only after matched().
  void complete();

  std::atomic<State> state = State::unmatched;
  int holders = 0;
  Address address;
  int to = 0;
  ConstBytes source;
  Bytes target;
  std::vector<std::byte> buffered;
};

// Matches the messages sent to one rank with its receives. Transfers are pooled.
class Mailbox {
 public:
  // Null when the message was buffered, which leaves the sender nothing to wait for.
  Transfer* post_send(const Address& address, int to, ConstBytes data, bool buffer);
  Transfer* post_recv(const Address& address, int to, Bytes data);
  std::optional<Envelope> peek(const Address& wanted);
  // Withdraws an unmatched transfer, and completes any other, so that its buffer is free to go.
  void release(Transfer* transfer);

 private:
  Transfer* fresh();

  std::mutex mutex_;
  std::vector<Transfer*> sends_;
  std::vector<Transfer*> receives_;
  std::vector<Transfer*> spare_;
  std::deque<Transfer> pool_;
};

}  // namespace dist::threads
