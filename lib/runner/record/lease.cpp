#include "runner/record/lease.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <chrono>
#include <condition_variable>
#include <csignal>
#include <cstdlib>
#include <ctime>
#include <filesystem>
#include <fstream>
#include <map>
#include <mutex>
#include <random>

#include "base/error.hpp"
#include "base/files.hpp"
#include "base/machine.hpp"
#include "base/stopwatch.hpp"
#include "base/strings.hpp"
#include "runner/record/folder.hpp"
#include "runner/record/recorder.hpp"

namespace dist::record {
namespace {

constexpr std::chrono::seconds renewal_period(2);
constexpr std::time_t lease_seconds = 30;

std::string kernel_line(const std::string& path) {
  std::string line;
  std::getline(std::ifstream(path), line);
  return line;
}

// The same for processes that see each other in /proc, under the same ids.
std::string machine_mark() {
  std::error_code ignored;
  const std::string boot = kernel_line("/proc/sys/kernel/random/boot_id");
  const std::string facts =
      fmt::format("{} {} {}", boot.empty() ? host_name() : boot,
                  std::filesystem::read_symlink("/proc/self/ns/pid", ignored).string(), getuid());
  return fmt::format("{:016x}", checksum(std::as_bytes(std::span{facts})));
}

// "ID.START", which a later process with that id does not share. Empty if it has ended.
std::string process_mark(const std::string& id) {
  constexpr std::size_t start_field = 19;  // counted from the state, in proc(5)
  const std::string line = kernel_line("/proc/" + id + "/stat");
  const std::vector<std::string> fields = split(trimmed(line.substr(line.rfind(')') + 1)), ' ');
  if (fields.size() <= start_field || fields[0] == "Z" || fields[0] == "X") return "";
  return line.substr(0, line.find(' ')) + "." + fields[start_field];
}

// Tells a folder from a copy that was made while it was held.
std::string folder_mark(const std::string& folder) {
  struct stat facts{};
  stat(folder.c_str(), &facts);
  return std::to_string(facts.st_ino);
}

// Zero if there is no such file. Opening it makes NFS ask the server.
std::time_t renewed_at(const std::string& path) {
  struct stat facts{};
  fstat(Descriptor(open(path.c_str(), O_RDONLY | O_CLOEXEC)).number(), &facts);
  return facts.st_mtime;
}

bool create_empty(const std::string& path) {
  return Descriptor(open(path.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, 0666)).number() >= 0;
}

struct Claimant {
  std::string path;
  bool is_local = false;
  bool may_live = false;
  std::time_t renewed = 0;
};

// Their files are named .ROLE-MACHINE-PROCESS-FOLDER-RANDOM.
std::vector<Claimant> claimants(const std::string& folder, std::string_view role, std::time_t now) {
  std::vector<Claimant> found;
  const std::string start = fmt::format(".{}-", role);
  for (const std::string& name : names_in(folder)) {
    const std::vector<std::string> marks = split(name, '-');
    if (!name.starts_with(start) || marks.size() != 5) continue;
    Claimant claimant{path_in(folder, name), marks[1] == machine_mark() && !marks[2].empty()};
    claimant.renewed = renewed_at(claimant.path);
    claimant.may_live = claimant.is_local
                            ? process_mark(split(marks[2], '.').front()) == marks[2] &&
                                  folder_mark(folder) == marks[3]
                            : std::abs(now - claimant.renewed) <= lease_seconds;
    found.push_back(std::move(claimant));
  }
  return found;
}

}  // namespace

Lease::Lease(std::string path) : path_(std::move(path)) {
  if (create_empty(path_)) return;
  throw RunError(std::filesystem::path(path_).parent_path().string(),
                 "cannot write: " + last_system_error(),
                 "choose, with --out, a folder that you may write to and that has room");
}

Lease::~Lease() {
  renewer_ = {};  // joins it, or it could make the file again
  unlink(path_.c_str());
}

// Each announces itself before it looks, so of two that come together at least one sees the other.
// One that sees a rival withdraws, and tries again after a random time.
std::unique_ptr<Lease> Lease::take(const std::string& folder, std::string_view role) {
  std::random_device random;
  std::map<std::string, std::time_t> first_seen;
  bool has_told = false;
  for (const Stopwatch clock;;) {
    auto lease = std::make_unique<Lease>(
        path_in(folder, fmt::format(".{}-{}-{}-{}-{:08x}", role, machine_mark(),
                                    process_mark("self"), folder_mark(folder), random())));
    bool is_alone = true;
    bool rival_lives = false;
    // The new file's time is that of the file server, whose clock the rivals' files go by.
    for (const Claimant& rival : claimants(folder, role, renewed_at(lease->path_))) {
      if (rival.path == lease->path_) continue;
      if (!rival.may_live) {
        unlink(rival.path.c_str());
        continue;
      }
      is_alone = false;
      rival_lives |= rival.is_local ||
                     first_seen.emplace(rival.path, rival.renewed).first->second != rival.renewed;
    }
    if (is_alone) {
      lease->renewer_ =
          std::jthread([held = lease.get()](const std::stop_token& stop) { held->renew(stop); });
      return lease;
    }
    lease.reset();
    if (clock.seconds() > (rival_lives ? patience_seconds : 2 * lease_seconds)) return {};
    if (clock.seconds() > 2 * patience_seconds && !std::exchange(has_told, true)) {
      tell(fmt::format("waiting up to {} s, to be sure that the last process in {} has ended\n",
                       lease_seconds, folder));
    }
    std::this_thread::sleep_for(std::chrono::milliseconds(20 + random() % 200));
  }
}

bool Lease::is_held(const std::string& folder, std::string_view role) {
  return std::ranges::any_of(claimants(folder, role, std::time(nullptr)), &Claimant::may_live);
}

void Lease::renew(const std::stop_token& stop) const {
  sigset_t all{};
  sigfillset(&all);
  pthread_sigmask(SIG_BLOCK, &all, nullptr);
  std::mutex mutex;
  std::unique_lock lock(mutex);
  std::condition_variable_any sleeper;
  std::time_t renewed = std::time(nullptr);
  while (!sleeper.wait_for(lock, stop, renewal_period, [&] { return stop.stop_requested(); })) {
    if (utimensat(AT_FDCWD, path_.c_str(), nullptr, 0) != 0) {
      if (errno != ENOENT && errno != ESTALE) continue;
      // No rival removes a file that was renewed in time; a program that tidies its folder may.
      if (std::time(nullptr) - renewed >= lease_seconds - renewal_period.count()) {
        tell(
            "dist: another run took over the folder while this one was suspended\n"
            "  fix: none is needed; `dist status` shows the other run\n");
        _exit(1);  // at once, since unwinding would write a summary there
      }
      create_empty(path_);
    }
    renewed = std::time(nullptr);
  }
}

}  // namespace dist::record
