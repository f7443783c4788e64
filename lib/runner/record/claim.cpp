#include "runner/record/claim.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <ctime>
#include <filesystem>
#include <thread>

#include "base/error.hpp"
#include "base/stopwatch.hpp"
#include "runner/record/folder.hpp"

namespace dist::record {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view lock_file = ".lock";
constexpr std::string_view writer_role = "writer";
constexpr int writer_byte = 0;
constexpr int turn_byte = 1;
constexpr std::string_view stamp_shape = "-00000000-000000";

[[noreturn]] void fail_to_create(const std::string& path, const std::string& cause) {
  throw RunError(path, "cannot write: " + cause,
                 "choose, with --out, a folder that you may write to and that has room");
}

struct flock lock_on(int byte) {
  return {.l_type = F_WRLCK, .l_whence = SEEK_SET, .l_start = byte, .l_len = 1};
}

std::string folder_stem(std::string_view name) {
  std::string stem(name.substr(0, 200));
  std::ranges::replace_if(stem, [](unsigned char c) { return c == '/' || c < 0x20; }, '-');
  return stem;
}

}  // namespace

void make_folder(const std::string& path) {
  std::error_code error;
  fs::create_directories(path, error);
  if (error) fail_to_create(path, error.message());
}

void wait_for_folder(const std::string& path) {
  constexpr double nfs_cache_seconds = 65;  // a little over acdirmax, in nfs(5)
  for (const Stopwatch clock; !is_folder(path);) {
    // Unlike a lookup, mkdir always reaches the server, and makes the client forget the name.
    fs::path prefix;
    for (const fs::path& part : fs::path(path)) mkdir((prefix /= part).c_str(), 0777);
    const bool may_be_stale = errno == EEXIST || errno == ENOENT;
    if (is_folder(path)) return;
    if (!may_be_stale || clock.seconds() > nfs_cache_seconds) return make_folder(path);
    std::this_thread::sleep_for(std::chrono::milliseconds(100));
  }
}

std::string new_run_folder(std::string_view name, bool create) {
  const std::time_t now = std::time(nullptr);
  std::tm local{};
  std::array<char, 32> stamp{};
  std::strftime(stamp.data(), stamp.size(), "-%Y%m%d-%H%M%S", localtime_r(&now, &local));
  const std::string runs = fs::absolute("runs");
  const std::string first = path_in(runs, folder_stem(name) + stamp.data());
  if (create) make_folder(runs);
  for (int attempt = 1;; ++attempt) {
    std::string path = attempt == 1 ? first : fmt::format("{}-{:03}", first, attempt);
    if (create ? mkdir(path.c_str(), 0777) == 0 : !is_folder(path)) return path;
    if (create && errno != EEXIST) fail_to_create(path, last_system_error());
  }
}

std::optional<std::string> latest_run_folder(std::string_view name) {
  const std::string stem = folder_stem(name);
  std::optional<std::string> latest;
  for (const std::string& entry : names_in("runs")) {
    if (!entry.starts_with(stem)) continue;
    std::string shape = entry.substr(stem.size(), stamp_shape.size());
    std::ranges::replace_if(shape, [](char c) { return '0' <= c && c <= '9'; }, '0');
    const std::string path = path_in(fs::absolute("runs").string(), entry);
    if (shape == stamp_shape && (is_run_folder(path) || is_sweep_folder(path))) latest = path;
  }
  return latest;
}

void require_no_results(const std::string& folder) {
  for (const std::string& name : names_in(folder)) {
    const std::string suffix = fs::path(name).extension();
    // Other .npz files are no run's output, and scripts may keep their models beside a run.
    const bool at_risk = name == config_file || name == checkpoint_file || name == "weights.npz" ||
                         suffix == ".csv" || suffix == ".npy" || suffix == ".json" ||
                         suffix == ".jsonl";
    if (!at_risk || name == submission_file) continue;
    throw InputError(folder, fmt::format("already holds {}, and a run needs its own folder", name),
                     "choose a new or empty folder with --out");
  }
}

FolderLock::FolderLock(const std::string& folder) {
  make_folder(folder);
  file_ = Descriptor(open(path_in(folder, lock_file).c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0666));
  if (file_.number() < 0) fail_to_create(folder, last_system_error());
}

FolderLock FolderLock::take(const std::string& folder) {
  FolderLock lock(folder);
  struct flock wish = lock_on(writer_byte);
  const auto is_locked = [&] {
    return fcntl(lock.file_.number(), F_OFD_SETLK, &wish) != 0 &&
           (errno == EAGAIN || errno == EACCES);
  };
  bool locked = false;
  for (const Stopwatch clock; (locked = is_locked());) {
    // A lock that outlasts its lease is that of a dead run, whose processes are being ended.
    if (clock.seconds() > patience_seconds * (Lease::is_held(folder, writer_role) ? 1 : 5)) break;
    std::this_thread::sleep_for(std::chrono::milliseconds(50));
  }
  if (!locked) lock.lease_ = Lease::take(folder, writer_role);
  if (lock.lease_) return lock;
  throw InputError(folder, "is in use: another process is writing this run",
                   "wait for it (`dist status` shows how far it is), or choose another --out");
}

FolderLock FolderLock::take_turn(const std::string& folder) {
  FolderLock lock(folder);
  struct flock wish = lock_on(turn_byte);
  fcntl(lock.file_.number(), F_OFD_SETLKW, &wish);
  return lock;
}

bool FolderLock::is_held(const std::string& folder) {
  const Descriptor file(open(path_in(folder, lock_file).c_str(), O_RDONLY | O_CLOEXEC));
  struct flock question = lock_on(writer_byte);
  return (fcntl(file.number(), F_OFD_GETLK, &question) == 0 && question.l_type != F_UNLCK) ||
         Lease::is_held(folder, writer_role);
}

}  // namespace dist::record
