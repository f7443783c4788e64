#include "parallel/comm/threads/world.hpp"

#include <fmt/core.h>
#include <sched.h>
#include <sys/utsname.h>

#include <algorithm>
#include <thread>

#include "base/error.hpp"
#include "base/processors.hpp"
#include "base/random.hpp"
#include "base/stopwatch.hpp"
#include "parallel/comm/spin.hpp"

namespace dist::threads {
namespace {

// Several times the cost of sleeping and being woken.
constexpr double spinning_seconds = 100e-6;
// A sleeping thread polls this often, since announce() can miss one that is about to sleep.
constexpr std::chrono::milliseconds longest_sleep{2};

bool has_a_core_each(int ranks) {
  const cpu_set_t allowed = own_processors();
  return ranks <= CPU_COUNT(&allowed);
}

std::shared_ptr<int> zeros(int count) {
  const auto numbers = std::make_shared<std::vector<int>>(count);
  return {numbers, numbers->data()};
}

}  // namespace

World::World(int ranks, ThreadOptions options)
    : options_(std::move(options)),
      ranks_(ranks),
      has_a_core_each_(has_a_core_each(ranks)),
      cores_(zeros(ranks), ranks),
      running_(ranks) {
  utsname system{};
  uname(&system);
  for (int rank = 0; rank < ranks; ++rank) {
    ranks_[rank].place = {system.nodename, options_.nodes.empty() ? 0 : options_.nodes.at(rank)};
  }
  waiters_.reserve(ranks);
}

void World::wait(const Waiter& waiter) {
  if (waiter.ready()) return;
  // A second thread of a rank may need the very core that we would spin on.
  if (has_a_core_each_ && duplicates_ == 0) {
    const Stopwatch waited;
    while (!cores_.shares_core(waiter.rank) && waited.seconds() < spinning_seconds) {
      if (spin_until(waiter.ready, 64)) return;
    }
  }

  Rank& rank = ranks_[waiter.rank];
  std::unique_lock lock(mutex_);
  waiters_.push_back(&waiter);
  ++rank.sleepers;
  bool ready = waiter.ready();
  for (; !ready && !failed_; ready = waiter.ready()) {
    const bool woken = rank.woken.wait_for(lock, longest_sleep) == std::cv_status::no_timeout;
    if (woken || failed_ || !deadlocked()) continue;
    first_error_ = std::make_exception_ptr(RunError("", "deadlock:" + who_waits()));
    failed_ = true;
  }
  --rank.sleepers;
  std::erase(waiters_, &waiter);
  if (ready) return;
  lock.unlock();
  throw_failure();
}

void World::wake(int rank) {
  if (ranks_[rank].sleepers == 0) return;
  // Whoever has counted itself a sleeper is asleep by the time we get the lock.
  {
    const std::lock_guard lock(mutex_);
  }
  ranks_[rank].woken.notify_all();
}

void World::delay(int rank) {
  if (!options_.delay_seed) return;
  Random random(*options_.delay_seed + ranks_[rank].delays++, scramble(rank));
  if (random.below(4) > 0) return;
  std::this_thread::sleep_for(std::chrono::microseconds(random.below(200)));
}

void World::fail(const std::exception_ptr& error) {
  const std::lock_guard lock(mutex_);
  if (!first_error_) first_error_ = error;
  failed_ = true;
  for (Rank& rank : ranks_) rank.woken.notify_all();
}

void World::throw_failure() {
  // A lone rank has no run_ranks around it to tell the cause.
  if (ranks_.size() == 1) std::rethrow_exception(first_error());
  throw Aborted();
}

std::exception_ptr World::first_error() {
  const std::lock_guard lock(mutex_);
  return first_error_;
}

void World::rank_ended() {
  const std::lock_guard lock(mutex_);
  --running_;
}

bool World::deadlocked() const {
  return duplicates_ == 0 && std::ssize(waiters_) == running_ &&
         std::none_of(waiters_.begin(), waiters_.end(), [](auto* w) { return w->ready(); });
}

std::string World::who_waits() const {
  std::vector<std::string> doings(ranks_.size(), "has ended");
  for (const Waiter* waiter : waiters_) {
    doings[waiter->rank] = waiter->peer == any_rank
                               ? fmt::format("waits {} any rank", waiter->verb)
                               : fmt::format("waits {} rank {}", waiter->verb, waiter->peer);
  }
  std::string report;
  for (std::size_t rank = 0; rank < doings.size(); ++rank) {
    report += fmt::format("\n  rank {} {}", rank, doings[rank]);
  }
  return report;
}

}  // namespace dist::threads
