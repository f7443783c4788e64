#include "runner/launch/process.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstdlib>
#include <filesystem>

#include "base/error.hpp"
#include "base/files.hpp"
#include "base/stopwatch.hpp"
#include "base/strings.hpp"
#include "runner/launch/orphans.hpp"
#include "runner/launch/signals.hpp"

namespace dist::launch {
namespace {

constexpr int tick_ms = 50;
constexpr std::size_t kept_errors = 1 << 16;

void require(bool worked, const std::string& program) {
  if (!worked) throw RunError(program, "cannot start: " + last_system_error());
}

struct Pipe {
  explicit Pipe(const std::string& program) {
    std::array<int, 2> ends{};
    require(pipe2(ends.data(), O_CLOEXEC) == 0, program);
    reader = Descriptor(ends[0]);
    writer = Descriptor(ends[1]);
  }
  Descriptor reader;
  Descriptor writer;
};

std::vector<char*> pointers_to(std::vector<std::string>& words) {
  std::vector<char*> pointers;
  pointers.reserve(words.size() + 1);
  for (std::string& word : words) pointers.push_back(word.data());
  pointers.push_back(nullptr);
  return pointers;
}

// Another dist needs no guard: it is killed with us, and guards its own children.
bool needs_guard(const std::string& program) {
  std::error_code ignored;
  return !std::filesystem::equivalent(program, "/proc/self/exe", ignored);
}

pid_t start(const Process& process, const std::string& program, const std::string& guard_variable,
            Descriptor output, Descriptor errors) {
  const Descriptor input(memfd_create("input", MFD_CLOEXEC));
  require(pwrite(input.number(), process.input.data(), process.input.size(), 0) ==
              std::ssize(process.input),
          program);
  std::vector<std::string> words = process.words;
  std::vector<std::string> variables{guard_variable + "=1"};
  for (const auto& [name, value] : process.environment)
    variables.push_back(joined({name, value}, "="));
  const std::vector<char*> argv = pointers_to(words);
  const std::vector<char*> envp = pointers_to(variables);

  const bool is_guarded = needs_guard(program);
  const pid_t parent = getpid();
  const pid_t child = fork();
  require(child >= 0, program);
  if (child > 0) return child;

  setpgid(0, 0);
  for (const int number : {SIGINT, SIGTERM, SIGUSR1, SIGPIPE, SIGXFSZ})
    std::signal(number, SIG_DFL);
  if (process.blocks_sigterm) block_sigterm(true);
  // The signal comes once for each of our threads, and on a second mpirun leaves its files behind.
  if (!is_guarded) prctl(PR_SET_PDEATHSIG, SIGKILL);
  if (getppid() != parent) _exit(1);
  dup2(input.number(), STDIN_FILENO);
  dup2(output.number(), STDOUT_FILENO);
  dup2(errors.number(), STDERR_FILENO);
  execve(program.c_str(), argv.data(), envp.data());
  std::perror(program.c_str());
  _exit(127);
}

// What the stream has now. At its end, it is taken out of the poll.
std::string drain(pollfd& stream) {
  if (stream.fd < 0 || stream.revents == 0) return {};
  std::string text(1 << 16, '\0');
  const ssize_t count = read(stream.fd, text.data(), text.size());
  if (count <= 0) stream.fd = -1;
  text.resize(std::max<ssize_t>(count, 0));
  return text;
}

}  // namespace

Environment current_environment() {
  Environment environment;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string text = *entry;
    const std::size_t equals = text.find('=');
    environment.emplace(text.substr(0, equals), text.substr(equals + 1));
  }
  return environment;
}

std::optional<std::string> environment_variable(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr && *value != '\0' ? std::optional<std::string>(value) : std::nullopt;
}

std::optional<std::string> find_program(const std::string& name) {
  const bool is_path = name.find('/') != std::string::npos;
  for (const std::string& folder : split(environment_variable("PATH").value_or(""), ':')) {
    std::string path = is_path || folder.empty() ? name : joined({folder, name}, "/");
    if (is_file(path) && access(path.c_str(), X_OK) == 0) return path;
  }
  return {};
}

std::string own_program() { return std::filesystem::read_symlink("/proc/self/exe"); }

Ended run(const Process& process) {
  const std::optional<std::string> program = find_program(process.words.front());
  if (!program) throw RunError(process.words.front(), "no such program", "put it on the PATH");
  Pipe output(*program);
  Pipe errors(*program);
  const std::string guard_variable = OrphanGuard::new_variable();
  const pid_t child =
      start(process, *program, guard_variable, std::move(output.writer), std::move(errors.writer));
  std::optional<OrphanGuard> guard;
  if (needs_guard(*program)) guard.emplace(child, guard_variable);

  Ended ended;
  const Stopwatch clock;
  std::array<pollfd, 2> streams{
      {{output.reader.number(), POLLIN}, {errors.reader.number(), POLLIN}}};
  int status = 0;
  // A grandchild may keep the pipes open, so the end is the child's exit and then a quiet poll.
  for (bool alive = true, heard = true; alive || heard;) {
    alive = alive && waitpid(child, &status, WNOHANG) == 0;
    if (alive && process.on_tick) process.on_tick(child);
    if (alive && process.time_limit && clock.seconds() > process.time_limit) kill(child, SIGKILL);

    const bool closed = streams[0].fd < 0 && streams[1].fd < 0;
    heard = poll(streams.data(), streams.size(), !alive ? 0 : closed ? 1 : tick_ms) > 0;
    if (!heard) continue;
    process.on_output ? process.on_output(drain(streams[0]))
                      : void(ended.output += drain(streams[0]));
    const std::string text = drain(streams[1]);
    if (process.on_errors) process.on_errors(text);
    ended.errors += text;
    if (ended.errors.size() > 2 * kept_errors) ended.errors.erase(0, kept_errors);
  }
  ended.signal = WIFSIGNALED(status) ? WTERMSIG(status) : 0;
  ended.exit_code = ended.signal != 0 ? 128 + ended.signal : WEXITSTATUS(status);
  return ended;
}

std::string shell_quoted(std::string_view word) {
  constexpr std::string_view harmless =
      "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+=/.:@%";
  if (!word.empty() && word.find_first_not_of(harmless) == word.npos) return std::string(word);
  return "'" + replaced(word, '\'', "'\\''") + "'";
}

}  // namespace dist::launch
