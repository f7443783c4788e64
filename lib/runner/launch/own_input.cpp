#include "runner/launch/own_input.hpp"

#include <fmt/core.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

namespace dist::launch {

OwnInput own_input(int patience_ms) {
  struct stat ours{};
  if (fstat(STDIN_FILENO, &ours) != 0) return OwnInput::nothing;
  if (S_ISREG(ours.st_mode)) {
    const bool is_unread = ours.st_size > 0 && lseek(STDIN_FILENO, 0, SEEK_CUR) == 0;
    return is_unread ? OwnInput::redirected : OwnInput::nothing;
  }
  if (!S_ISFIFO(ours.st_mode) && !S_ISSOCK(ours.st_mode)) return OwnInput::nothing;

  struct stat callers{};
  const bool is_shared = stat(fmt::format("/proc/{}/fd/0", getppid()).c_str(), &callers) == 0 &&
                         callers.st_dev == ours.st_dev && callers.st_ino == ours.st_ino;
  pollfd stream{STDIN_FILENO, POLLIN};
  poll(&stream, 1, is_shared ? 0 : patience_ms);
  int waiting = 0;
  if (ioctl(STDIN_FILENO, FIONREAD, &waiting) != 0 || waiting == 0) return OwnInput::nothing;
  return is_shared ? OwnInput::inherited : OwnInput::redirected;
}

}  // namespace dist::launch
