#include "runner/launch/signals.hpp"

#include <unistd.h>

#include <atomic>
#include <csignal>
#include <string_view>

#include "base/error.hpp"

namespace dist::launch {
namespace {

// A signal handler can reach nothing but globals.
std::atomic<bool> stop = false;
std::atomic<int> interrupts = 0;
std::atomic<bool> outlives_second_interrupt = false;

void on_stop_signal(int number) {
  stop = true;
  if (number != SIGINT) return;
  if (++interrupts == 1) {
    constexpr std::string_view note = "\ndist: stopping; press Ctrl-C again to quit at once\n";
    if (isatty(STDERR_FILENO) == 0) return;
    [[maybe_unused]] const auto written = write(STDERR_FILENO, note.data(), note.size());
  } else if (!outlives_second_interrupt) {
    std::signal(SIGINT, SIG_DFL);
    std::raise(SIGINT);
  }
}

}  // namespace

void catch_stop_signals(bool supervising) {
  outlives_second_interrupt = supervising;
  struct sigaction action{};
  action.sa_handler = on_stop_signal;
  action.sa_flags = SA_RESTART;
  for (const int number : {SIGUSR1, SIGTERM, SIGINT}) sigaction(number, &action, nullptr);
  struct sigaction hangup{};
  sigaction(SIGHUP, nullptr, &hangup);
  if (hangup.sa_handler != SIG_IGN) sigaction(SIGHUP, &action, nullptr);
  block_sigterm(false);
}

bool stop_requested() { return stop.load(std::memory_order_relaxed); }

void throw_if_stop_requested() {
  if (stop_requested()) throw Error(ExitStatus::interrupted, "");
}

bool stop_demanded_twice() { return interrupts > 1; }

void block_sigterm(bool blocked) {
  sigset_t set{};
  sigemptyset(&set);
  sigaddset(&set, SIGTERM);
  pthread_sigmask(blocked ? SIG_BLOCK : SIG_UNBLOCK, &set, nullptr);
}

void survive_write_signals() {
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);
}

}  // namespace dist::launch
