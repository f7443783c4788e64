#include "runner/launch/own_input.hpp"

#include <fmt/core.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <fstream>
#include <sstream>

namespace dist::launch {
namespace {

std::string process_file(pid_t process, std::string_view name) {
  std::ostringstream text;
  text << std::ifstream(fmt::format("/proc/{}/{}", process, name)).rdbuf();
  return text.str();
}

// The parent, past any wrapper such as `timeout`, whose command line ends with ours.
pid_t calling_process() {
  const std::string ours = '\0' + process_file(getpid(), "cmdline");
  pid_t caller = getppid();
  while (ours.size() > 1 && process_file(caller, "cmdline").ends_with(ours)) {
    const std::string facts = process_file(caller, "stat");
    char state = 0;
    if (!(std::istringstream(facts.substr(facts.rfind(')') + 1)) >> state >> caller)) break;
  }
  return caller;
}

// All zero if it is not open, or not ours to see.
struct stat open_file_of(pid_t process, int descriptor) {
  struct stat facts{};
  stat(fmt::format("/proc/{}/fd/{}", process, descriptor).c_str(), &facts);
  return facts;
}

// While a shell redirects one command, it keeps its own input at descriptor 10, or at 11 if its
// script is at 10.
bool is_redirecting(pid_t shell) {
  const auto holds_stream = [&](int descriptor) {
    struct stat link{};  // its permissions say how the file was opened
    lstat(fmt::format("/proc/{}/fd/{}", shell, descriptor).c_str(), &link);
    return (link.st_mode & S_IRUSR) != 0 && !S_ISREG(open_file_of(shell, descriptor).st_mode);
  };
  return holds_stream(10) || holds_stream(11);
}

}  // namespace

OwnInput own_input(int patience_ms) {
  struct stat ours{};
  if (fstat(STDIN_FILENO, &ours) != 0) return OwnInput::nothing;
  const pid_t caller = calling_process();
  const struct stat callers = open_file_of(caller, STDIN_FILENO);
  const bool is_shared = callers.st_dev == ours.st_dev && callers.st_ino == ours.st_ino;
  if (S_ISREG(ours.st_mode)) {
    if (ours.st_size == 0 || lseek(STDIN_FILENO, 0, SEEK_CUR) != 0) return OwnInput::nothing;
    return is_shared && !is_redirecting(caller) ? OwnInput::inherited : OwnInput::redirected;
  }
  if (!S_ISFIFO(ours.st_mode) && !S_ISSOCK(ours.st_mode)) return OwnInput::nothing;

  pollfd stream{STDIN_FILENO, POLLIN};
  poll(&stream, 1, is_shared ? 0 : patience_ms);
  int waiting = 0;
  if (ioctl(STDIN_FILENO, FIONREAD, &waiting) != 0 || waiting == 0) return OwnInput::nothing;
  return is_shared ? OwnInput::inherited : OwnInput::redirected;
}

}  // namespace dist::launch
