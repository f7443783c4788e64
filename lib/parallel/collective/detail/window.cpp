#include "parallel/collective/detail/window.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>

#include "base/error.hpp"
#include "parallel/comm/spin.hpp"

namespace dist::detail {
namespace {

using Memory = std::shared_ptr<std::byte>;

// A few microseconds: longer than ranks that keep step are apart, and cheap on an oversubscribed
// core.
constexpr int spins = 128;

// Null on failure, with errno set. Without a file, the memory is private to this process.
Memory map(std::size_t bytes, int file) {
  void* address = mmap(nullptr, bytes, PROT_READ | PROT_WRITE,
                       file < 0 ? MAP_PRIVATE | MAP_ANONYMOUS : MAP_SHARED, file, 0);
  if (address == MAP_FAILED) return nullptr;
  return {static_cast<std::byte*>(address), [bytes](std::byte* start) { munmap(start, bytes); }};
}

// The collectives are built on the window, so its set-up sends plain messages through rank 0.
template <Sendable T>
T from_first_rank(Comm& node, const T& value) {
  if (node.rank() != 0) return node.recv_value<T>(0, Tag::collective);
  for (int other = 1; other < node.size(); ++other) node.send_value(value, other, Tag::collective);
  return value;
}

// Collective. The largest errno of any rank, or 0.
int worst_error(Comm& node, bool failed) {
  int error = failed ? errno : 0;
  if (node.rank() != 0) node.send_value(error, 0, Tag::collective);
  for (int other = 1; other < node.size() && node.rank() == 0; ++other)
    error = std::max(error, node.recv_value<int>(other, Tag::collective));
  return from_first_rank(node, error);
}

int share_between_threads(Comm& node, std::size_t bytes, Memory& memory) {
  if (node.rank() == 0) memory = map(bytes, -1);
  if (const int error = worst_error(node, node.rank() == 0 && !memory)) return error;
  // Rank 0 may unwind at any moment, so what it lends lives on until the copy is made.
  if (node.rank() == 0) {
    for (int other = 1; other < node.size(); ++other) {
      node.send_value(new Memory(memory), other, Tag::collective);
    }
  } else {
    memory = *std::unique_ptr<Memory>(node.recv_value<Memory*>(0, Tag::collective));
  }
  return 0;
}

// How another process finds rank 0's file, and knows it from one in another PID namespace.
struct FileAddress {
  pid_t process;
  int descriptor;
  dev_t device;
  ino_t inode;
};

int create_file(std::size_t bytes, FileAddress& address) {
  rlimit limit{};
  if (getrlimit(RLIMIT_FSIZE, &limit) == 0 && limit.rlim_cur < bytes) {
    errno = EFBIG;  // asking would raise SIGXFSZ
    return -1;
  }
  const int file = memfd_create("dist-window", MFD_CLOEXEC);
  struct stat facts{};
  if (file >= 0) fstat(file, &facts);
  address = {getpid(), file, facts.st_dev, facts.st_ino};
  return file;
}

int open_file(const FileAddress& address) {
  const std::string path = fmt::format("/proc/{}/fd/{}", address.process, address.descriptor);
  struct stat facts{};
  if (stat(path.c_str(), &facts) != 0) return -1;
  if (facts.st_dev != address.device || facts.st_ino != address.inode) {
    errno = ENOENT;
    return -1;
  }
  return ::open(path.c_str(), O_RDWR | O_CLOEXEC);
}

// The file never has a name, so nothing is left behind however the processes end.
int share_between_processes(Comm& node, std::size_t bytes, Memory& memory) {
  FileAddress address{};
  int file = node.rank() == 0 ? create_file(bytes, address) : -1;
  if (const int error = worst_error(node, node.rank() == 0 && file < 0)) return error;
  address = from_first_rank(node, address);
  if (node.rank() != 0) file = open_file(address);

  // Each rank claims its own part: near its core, and now, when a shortage is not yet a SIGBUS.
  const auto part = static_cast<off_t>(bytes / node.size());
  if (file >= 0 && fallocate(file, 0, part * node.rank(), part) == 0) memory = map(bytes, file);
  const int error = worst_error(node, !memory);
  if (file >= 0) close(file);
  return error;
}

}  // namespace

std::optional<Window> Window::open(Comm& node) {
  const std::size_t buffers = 2 * stride * node.size(), bytes = buffers + sizeof(int) * node.size();
  Memory memory;
  errno = node.transport().in_one_process() ? share_between_threads(node, bytes, memory)
                                            : share_between_processes(node, bytes, memory);
  if (errno == 0) {
    node.transport().watch_cores(
        {{memory, reinterpret_cast<int*>(memory.get() + buffers)}, node.size()});
    return Window(std::move(memory), node.rank());
  }
  if (node.rank() == 0) {
    const std::string cause = last_system_error();
    node.warn(fmt::format("cannot have {} KiB of shared memory on {} ({}); using messages instead",
                          bytes >> 10, node.host(0), cause));
  }
  return std::nullopt;
}

void Window::publish(Comm& node, std::size_t length, ConstBytes data) {
  // The line that the others are polling comes last, so that it has to be won back only once.
  const std::size_t head = std::min(data.size(), line - sizeof(Header));
  std::copy(data.begin() + head, data.end(), next().begin() + head);
  std::copy_n(data.begin(), head, next().begin());
  length_ = length;
  Header& mine = *header(rank_, ++step_);
  mine.length = length;
  std::atomic_ref(mine.step).store(step_, std::memory_order_release);
  node.transport().announce();
}

Bytes Window::await(Comm& node, int rank) const {
  if (rank != rank_) {
    Header& theirs = *header(rank, step_);
    const auto ready = [&theirs, step = step_] {
      return std::atomic_ref(theirs.step).load(std::memory_order_acquire) == step;
    };
    if (!spin_until(ready, spins))
      Profile::waiting(node.profile(), [&] {
        node.transport().await(ready, rank);
        return true;
      });
    if (theirs.length != length_) {
      throw RunError("allreduce",
                     fmt::format("lengths differ: {} bytes on one rank of {}, {} on another",
                                 length_, node.host(rank), theirs.length));
    }
  }
  return buffer(rank, step_);
}

}  // namespace dist::detail
