#include "runner/launch/orphans.hpp"

#include <fmt/core.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <csignal>
#include <fstream>
#include <map>
#include <random>
#include <set>
#include <thread>

#include "base/files.hpp"
#include "base/machine.hpp"
#include "base/stopwatch.hpp"
#include "base/units.hpp"

namespace dist::launch {
namespace {

pid_t parent_of(const std::string& process) {
  std::ifstream status(process + "/status");
  for (std::string line; std::getline(status, line);) {
    if (line.starts_with("PPid:"))
      return static_cast<pid_t>(parse_count(line.substr(5)).value_or(0));
  }
  return 0;
}

std::vector<pid_t> children() {
  std::vector<pid_t> found;
  siginfo_t unused{};
  if (waitid(P_ALL, 0, &unused, WEXITED | WNOHANG | WNOWAIT) != 0) return found;
  for (const std::string& name : names_in("/proc")) {
    const std::optional<std::int64_t> id = parse_count(name);
    if (id && parent_of("/proc/" + name) == getpid()) found.push_back(static_cast<pid_t>(*id));
  }
  return found;
}

bool has_variable(const std::string& process, const std::string& variable) {
  std::ifstream environment(process + "/environ");
  for (std::string entry; std::getline(environment, entry, '\0');) {
    if (entry.starts_with(variable)) return true;
  }
  return false;
}

// The variable finds those that have left the tree, and the tree those that have dropped it.
std::set<pid_t> family_with(const std::string& variable) {
  std::set<pid_t> family;
  std::map<pid_t, pid_t> parents;
  for (const std::string& name : names_in("/proc")) {
    const auto id = static_cast<pid_t>(parse_count(name).value_or(0));
    if (id == 0) continue;
    parents[id] = parent_of("/proc/" + name);
    if (has_variable("/proc/" + name, variable)) family.insert(id);
  }
  for (bool grown = true; std::exchange(grown, false);) {
    for (const auto& [id, parent] : parents)
      grown |= family.contains(parent) && family.insert(id).second;
  }
  return family;
}

// Whoever kills dist by its name or its command line must not hit the guard as well.
void take_title(const std::string& title) {
  prctl(PR_SET_NAME, title.c_str());
  std::string line;
  std::getline(std::ifstream("/proc/self/cmdline"), line, '\n');
  // The dynamic loader, when it is run as a program, keeps words of its own before ours.
  if (line.empty() || !line.starts_with(std::string(program_invocation_name) + '\0')) return;
  std::fill_n(program_invocation_name, line.size(), '\0');
  title.copy(program_invocation_name, line.size() - 1);
}

[[noreturn]] void stand_guard(pid_t parent, pid_t child, const std::string& variable) noexcept {
  constexpr double childs_seconds = 3;
  constexpr double longest_seconds = 8;  // a process that waits for a dead disk cannot be killed
  sigset_t all{};
  sigfillset(&all);
  pthread_sigmask(SIG_BLOCK, &all, nullptr);
  setpgid(0, 0);
  take_title("orphan-guard");
  prctl(PR_SET_PDEATHSIG, SIGHUP);
  while (getppid() == parent) sigwaitinfo(&all, nullptr);

  for (const Stopwatch clock; clock.seconds() < longest_seconds;) {
    std::set<pid_t> family = family_with(variable);
    if (family.empty()) break;
    if (clock.seconds() < childs_seconds) family.erase(child);
    // All are halted first, so that none reacts to the end of another.
    for (const pid_t member : family) kill(member, SIGSTOP);
    for (const pid_t member : family) unlink_shared_memory(member);
    for (const pid_t member : family) kill(member, SIGKILL);
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
  }
  _exit(0);
}

}  // namespace

OrphanReaper::OrphanReaper() : spared_(children()) { prctl(PR_SET_CHILD_SUBREAPER, 1); }

OrphanReaper::~OrphanReaper() {
  for (bool found = true; std::exchange(found, false);) {
    for (const pid_t child : children()) {
      if (std::ranges::count(spared_, child) > 0) continue;
      found = true;
      unlink_shared_memory(child);  // as mpirun would have, had it lived
      kill(child, SIGKILL);
      waitpid(child, nullptr, 0);
    }
  }
}

// If there is no room for another process, the work goes on unguarded.
OrphanGuard::OrphanGuard(pid_t child, const std::string& variable) {
  const pid_t parent = getpid();
  guard_ = fork();
  if (guard_ == 0) stand_guard(parent, child, variable);
}

OrphanGuard::~OrphanGuard() {
  if (guard_ < 0) return;
  kill(guard_, SIGKILL);
  waitpid(guard_, nullptr, 0);
}

std::string OrphanGuard::new_variable() {
  return fmt::format("DIST_GUARD_{}_{:08X}", getpid(), std::random_device()());
}

}  // namespace dist::launch
