#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "base/error.hpp"
#include "base/files.hpp"
#include "parallel/comm/comm.hpp"

namespace dist {

// A file to which all ranks contribute. NFS clients write whole pages back, so ranks on several
// nodes would overwrite the ends of each other's parts. So each page has one writer: a rank writes
// the whole pages within a large part, and sends all else to rank 0. That holds a few MiB of the
// others' data at a time, and writes everything if they cannot see the file.
class SharedOutput {
 public:
  // Collective. The file appears, whole, once `fill` has returned. A failure to write throws
  // AgreedError, and leaves any earlier file of that name as it was.
  static void write(Comm& comm, const std::string& path,
                    const std::function<void(SharedOutput&)>& fill);

  // Collective. Appends every rank's bytes, in rank order.
  void append(ConstBytes mine);
  void append(std::string_view mine) { append(bytes_of(mine)); }

  // These three act on rank 0, and do nothing on the other ranks.
  void append_once(ConstBytes bytes);
  void append_once(std::string_view text) { append_once(bytes_of(text)); }
  // Only for bytes from append_once().
  void overwrite(std::int64_t offset, ConstBytes bytes);

  // On rank 0, is given all that is appended, in order. All of it then passes through rank 0.
  std::function<void(ConstBytes)> observer;

 private:
  SharedOutput(Comm& comm, std::string draft) : comm_(comm), draft_(std::move(draft)) {}
  bool all_have_joined();
  void send_to_root(ConstBytes bytes);
  void append_from(int rank, std::int64_t size);
  void guarded(const std::function<void()>& step);
  void write_at(std::int64_t offset, ConstBytes bytes);
  void flush();

  Comm& comm_;
  std::string draft_;
  std::optional<OutputFile> file_;
  std::optional<bool> have_joined_;  // once a part was large enough to try
  std::optional<Error> failure_;  // kept until the ranks next agree, so that no sender is stranded
  std::vector<std::byte> pending_;
  std::int64_t written_ = 0;  // on rank 0: where `pending_` belongs
  std::int64_t appends_ = 0;
};

}  // namespace dist
