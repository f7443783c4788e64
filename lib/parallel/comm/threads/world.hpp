#pragma once

#include <condition_variable>

#include "parallel/comm/threads.hpp"
#include "parallel/comm/threads/mailbox.hpp"

namespace dist::threads {

// A thread that is waiting, in words for the deadlock report. Ranks are those of the world.
struct Waiter {
  int rank;
  const char* verb;  // "to send to"
  int peer;
  const std::function<bool()>& ready;
};

// What the ranks of one run share: mailboxes, sleeping and waking, and the first failure.
class World {
 public:
  World(int ranks, ThreadOptions options);

  const ThreadOptions& options() const { return options_; }
  const Place& place(int rank) const { return ranks_[rank].place; }
  Mailbox& mailbox(int rank) { return ranks_[rank].mailbox; }
  int new_group() { return ++groups_; }

  // Returns once waiter.ready() holds. Throws after a failure, of which a deadlock is one.
  void wait(const Waiter& waiter);
  void wake(int rank);
  void note_core(int rank) const { cores_.note(rank); }
  void delay(int rank);

  void fail(const std::exception_ptr& error);
  void throw_if_failed() {
    if (failed_) throw_failure();
  }
  std::exception_ptr first_error();

  void rank_ended();
  void count_duplicates(int change) { duplicates_ += change; }

 private:
  struct Rank {
    Place place;
    Mailbox mailbox;
    std::condition_variable woken;
    std::atomic<int> sleepers = 0;
    std::atomic<std::uint64_t> delays = 0;
  };

  [[noreturn]] void throw_failure();
  bool deadlocked() const;
  std::string who_waits() const;

  ThreadOptions options_;
  std::vector<Rank> ranks_;
  bool has_a_core_each_;
  CoreTable cores_;
  std::atomic<int> groups_ = 0;
  std::atomic<int> duplicates_ = 0;
  std::atomic<bool> failed_ = false;

  std::mutex mutex_;  // guards what follows; taken before a mailbox's
  std::vector<const Waiter*> waiters_;
  int running_;
  std::exception_ptr first_error_;
};

}  // namespace dist::threads
