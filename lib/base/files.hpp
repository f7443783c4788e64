#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace dist {

// Owns a file descriptor.
class Descriptor {
 public:
  explicit Descriptor(int number = -1) : number_(number) {}
  Descriptor(Descriptor&& other) noexcept : number_(other.release()) {}
  Descriptor& operator=(Descriptor&& other) noexcept {
    std::swap(number_, other.number_);
    return *this;
  }
  ~Descriptor();

  int number() const { return number_; }
  int release() { return std::exchange(number_, -1); }

 private:
  int number_;
};

// A regular file, read at any position. Every failure is an InputError that names the file.
class InputFile {
 public:
  explicit InputFile(std::string path);

  const std::string& path() const { return path_; }
  std::int64_t size() const { return size_; }

  // Fills `bytes`, or reports that the file is cut off.
  void read_at(std::int64_t offset, std::span<std::byte> bytes) const;
  std::string read_at(std::int64_t offset, std::int64_t count) const;

 private:
  std::string path_;
  Descriptor descriptor_;
  std::int64_t size_ = 0;
};

// A file being written. Every failure is a RunError that names the file and the cause.
class OutputFile {
 public:
  enum class Mode {
    create,  // new, or emptied
    join,    // one that exists, whose content is kept
  };
  explicit OutputFile(std::string path, Mode mode = Mode::create);

  void write_at(std::int64_t offset, std::span<const std::byte> bytes);
  void write_at(std::int64_t offset, std::string_view text) {
    write_at(offset, std::as_bytes(std::span{text}));
  }
  // Writes where the previous write ended.
  void write(std::span<const std::byte> bytes) { write_at(position_, bytes); }
  void write(std::string_view text) { write_at(position_, text); }

  // Waits for the disk. Network file systems report a full disk only here.
  void close();

 private:
  std::string path_;
  Descriptor descriptor_;
  std::int64_t position_ = 0;
};

// A file is written under its draft name, closed, and then published, so that a reader sees the
// old file or the whole new one, whenever the writer dies.
std::string draft_of(const std::string& path);
bool is_draft(std::string_view name);
void publish_draft(const std::string& path);
void discard_draft(const std::string& path) noexcept;
// These refuse a path that holds anything but a regular file, such as /dev/stdout.
void write_atomically(const std::string& path, const std::function<void(OutputFile&)>& write);
void write_atomically(const std::string& path, std::string_view content);
// Says whether it wrote. On NFS, replacing a file fails the reads that other nodes have under way.
bool write_if_changed(const std::string& path, std::string_view content);

std::string read_file(const std::string& path);
bool is_file(const std::string& path);
bool is_folder(const std::string& path);
// The names in a folder, sorted; none if there is no such folder.
std::vector<std::string> names_in(const std::string& folder);

// Output that can be made again may replace its own kind, but a slip must not cost a result.
// Refuses a file that is not empty, unless `is_ours` accepts its first 4 KiB. `what` is "a report".
void require_replaceable(const std::string& path, std::string_view what,
                         const std::function<bool(std::string_view)>& is_ours);

// XXH3, 64 bits. To cover several pieces, pass the checksum so far as the next one's seed.
std::uint64_t checksum(std::span<const std::byte> bytes, std::uint64_t seed = 0);

}  // namespace dist
