#include "base/files.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>
#include <xxhash.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <filesystem>
#include <fstream>
#include <sstream>

#include "base/error.hpp"
#include "base/machine.hpp"

namespace dist {
namespace {

constexpr std::string_view draft_suffix = ".dist.part";

[[noreturn]] void fail_to_write(const std::string& path) {
  std::string_view remedy;
  if (errno == ENOSPC || errno == EDQUOT || errno == EFBIG) {
    remedy = "free some space there, or write to another disk";
  } else if (errno == EROFS || errno == EACCES || errno == EPERM) {
    remedy = "choose a folder that you may write to";
  } else if (errno == ENOENT) {
    remedy = "choose a folder that exists, and that every rank can see";
  }
  throw RunError(path, "cannot write: " + last_system_error(), remedy);
}

mode_t kind_of(const std::string& path) {
  struct stat facts{};
  return stat(path.c_str(), &facts) == 0 ? facts.st_mode & S_IFMT : 0;
}

}  // namespace

Descriptor::~Descriptor() {
  if (number_ >= 0) ::close(number_);
}

// Without O_NONBLOCK, opening a named pipe would wait for a writer.
InputFile::InputFile(std::string path)
    : path_(std::move(path)), descriptor_(open(path_.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK)) {
  struct stat facts{};
  if (descriptor_.number() < 0 || fstat(descriptor_.number(), &facts) != 0) {
    const std::string cause = "cannot read: " + last_system_error();
    throw InputError(path_, cause, "check the path, and that every rank can see the file");
  }
  if (S_ISDIR(facts.st_mode)) throw InputError(path_, "is a folder", "name a file");
  if (!S_ISREG(facts.st_mode)) {
    throw InputError(path_, "is a pipe or a device, which ranks cannot share", "save it as a file");
  }
  size_ = facts.st_size;
}

void InputFile::read_at(std::int64_t offset, std::span<std::byte> bytes) const {
  while (!bytes.empty()) {
    const ssize_t count = pread(descriptor_.number(), bytes.data(), bytes.size(), offset);
    if (count < 0 && errno == EINTR) continue;
    if (count < 0) throw InputError(path_, "cannot read: " + last_system_error(), "");
    if (count == 0) {
      throw InputError(path_, fmt::format("the file is cut off after {} bytes", size_),
                       "copy or write it again");
    }
    bytes = bytes.subspan(count);
    offset += count;
  }
}

std::string InputFile::read_at(std::int64_t offset, std::int64_t count) const {
  std::string text(count, '\0');
  read_at(offset, std::as_writable_bytes(std::span{text}));
  return text;
}

OutputFile::OutputFile(std::string path, Mode mode) : path_(std::move(path)) {
  const int flags = O_WRONLY | O_CLOEXEC | (mode == Mode::create ? O_CREAT | O_TRUNC : 0);
  descriptor_ = Descriptor(open(path_.c_str(), flags, 0666));
  if (descriptor_.number() < 0) fail_to_write(path_);
}

void OutputFile::write_at(std::int64_t offset, std::span<const std::byte> bytes) {
  position_ = offset;
  while (!bytes.empty()) {
    const ssize_t count = pwrite(descriptor_.number(), bytes.data(), bytes.size(), position_);
    if (count < 0 && errno == EINTR) continue;
    if (count < 0) fail_to_write(path_);
    bytes = bytes.subspan(count);
    position_ += count;
  }
}

void OutputFile::close() {
  if (fdatasync(descriptor_.number()) != 0 || ::close(descriptor_.release()) != 0) {
    fail_to_write(path_);
  }
}

// Unique to this process, because the tasks of a sweep share a folder, and cannot count on locks.
std::string draft_of(const std::string& path) {
  return fmt::format("{}.{}-{}{}", path, host_name(), getpid(), draft_suffix);
}

bool is_draft(std::string_view name) { return name.ends_with(draft_suffix); }

void publish_draft(const std::string& path) {
  if (std::rename(draft_of(path).c_str(), path.c_str()) != 0) fail_to_write(path);
}

void discard_draft(const std::string& path) noexcept { unlink(draft_of(path).c_str()); }

void write_atomically(const std::string& path, const std::function<void(OutputFile&)>& write) {
  struct stat facts{};
  if (lstat(path.c_str(), &facts) == 0 && !S_ISREG(facts.st_mode)) {
    throw InputError(path, "is a folder, link, pipe or device, which a file would replace",
                     "name a plain file");
  }
  try {
    OutputFile draft(draft_of(path));
    write(draft);
    draft.close();
    publish_draft(path);
  } catch (...) {
    discard_draft(path);
    throw;
  }
}

void write_atomically(const std::string& path, std::string_view content) {
  write_atomically(path, [&](OutputFile& draft) { draft.write(content); });
}

bool write_if_changed(const std::string& path, std::string_view content) {
  std::ostringstream present;  // a failed read leaves it short, and so counts as a change
  if (is_file(path) && present << std::ifstream(path).rdbuf() && present.str() == content)
    return false;
  write_atomically(path, content);
  return true;
}

std::string read_file(const std::string& path) {
  const InputFile file(path);
  return file.read_at(0, file.size());
}

bool is_file(const std::string& path) { return kind_of(path) == S_IFREG; }
bool is_folder(const std::string& path) { return kind_of(path) == S_IFDIR; }

std::vector<std::string> names_in(const std::string& folder) {
  std::vector<std::string> names;
  std::error_code ignored;
  for (const auto& entry : std::filesystem::directory_iterator(folder, ignored)) {
    names.push_back(entry.path().filename());
  }
  std::ranges::sort(names);
  return names;
}

void require_replaceable(const std::string& path, std::string_view what,
                         const std::function<bool(std::string_view)>& is_ours) {
  if (!is_file(path)) return;
  const InputFile file(path);
  if (file.size() == 0 || is_ours(file.read_at(0, std::min<std::int64_t>(file.size(), 4096))))
    return;
  throw InputError(path, fmt::format("this would overwrite a file that is not {}", what),
                   "give -o another name, or remove the file");
}

std::uint64_t checksum(std::span<const std::byte> bytes, std::uint64_t seed) {
  return XXH3_64bits_withSeed(bytes.data(), bytes.size(), seed);
}

}  // namespace dist
