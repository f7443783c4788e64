#include "parallel/collective/shared_output.hpp"

#include <algorithm>
#include <random>

#include "base/partition.hpp"
#include "parallel/collective/agree.hpp"
#include "parallel/collective/allgather.hpp"
#include "parallel/collective/allreduce.hpp"
#include "parallel/collective/broadcast.hpp"

namespace dist {
namespace {

constexpr std::size_t chunk_bytes = 1 << 20;
// The largest page that a processor in use has.
constexpr std::int64_t page_bytes = 64 << 10;
constexpr std::int64_t least_own_bytes = 8 * page_bytes;
// A failure to write ends a long file early.
constexpr std::int64_t appends_between_agreements = 256;

}  // namespace

void SharedOutput::write(Comm& comm, const std::string& path,
                         const std::function<void(SharedOutput&)>& fill) {
  SharedOutput output(comm, draft_of(path));
  try {
    on_first_rank(comm, [&] { output.file_.emplace(draft_of(path)); });
    fill(output);
    output.flush();
    output.guarded([&] { output.file_->close(); });
    throw_first_error(comm, output.failure_);
    on_first_rank(comm, [&] { publish_draft(path); });
  } catch (...) {
    if (comm.rank() == 0) discard_draft(path);
    throw;
  }
}

void SharedOutput::append(ConstBytes mine) {
  struct Part {
    std::int64_t size;
    std::int64_t start;  // from rank 0, unless it has to see every byte
  };
  const std::vector<Part> parts =
      allgather(comm_, Part{std::ssize(mine), observer ? -1 : written_ + std::ssize(pending_)});
  const auto is_large = [](const Part& part) { return part.size >= least_own_bytes; };
  const bool is_shared = parts[0].start >= 0 &&
                         std::any_of(parts.begin() + 1, parts.end(), is_large) && all_have_joined();
  if (comm_.rank() == 0) append_once(mine);
  std::int64_t start = parts[0].start + parts[0].size;
  for (int rank = 1; rank < comm_.size(); start += parts[rank++].size) {
    const std::int64_t size = parts[rank].size;
    Range pages{size, size};  // within the part
    if (is_shared && is_large(parts[rank]))
      pages = {(page_bytes - start % page_bytes) % page_bytes, size - (start + size) % page_bytes};
    if (comm_.rank() == rank) {
      write_at(start + pages.begin, mine.subspan(pages.begin, pages.size()));
      send_to_root(mine.first(pages.begin));
      send_to_root(mine.subspan(pages.end));
    } else if (comm_.rank() == 0) {
      append_from(rank, pages.begin);
      if (pages.size() > 0) flush();
      written_ += pages.size();
      append_from(rank, size - pages.end);
    }
  }
  if (++appends_ % appends_between_agreements == 0) throw_first_error(comm_, failure_);
}

// Collective. A name may lead to another file on another host: one on a disk of its own, or an old
// one that an NFS client remembers. So the ranks look for a mark, which later data replaces.
bool SharedOutput::all_have_joined() {
  if (have_joined_) return *have_joined_;
  std::array<std::int64_t, 2> mark{written_ + std::ssize(pending_), std::random_device()()};
  if (comm_.rank() == 0) {
    guarded([&] {
      OutputFile marked(draft_, OutputFile::Mode::join);
      marked.write_at(mark[0], bytes_of(mark));
      marked.close();
    });
  }
  mark = broadcast(comm_, mark);
  try {
    std::array<std::int64_t, 2> found{};
    if (comm_.rank() > 0) InputFile(draft_).read_at(mark[0], writable_bytes_of(found));
    if (comm_.rank() > 0 && found == mark) file_.emplace(draft_, OutputFile::Mode::join);
  } catch (const Error&) {
    file_.reset();
  }
  have_joined_ = allreduce(comm_, int{file_.has_value()}, Min{}) == 1;
  return *have_joined_;
}

void SharedOutput::send_to_root(ConstBytes bytes) {
  for (std::size_t at = 0; at < bytes.size(); at += chunk_bytes)
    comm_.send(bytes.subspan(at, std::min(bytes.size() - at, chunk_bytes)), 0);
}

void SharedOutput::append_from(int rank, std::int64_t size) {
  for (std::vector<std::byte> chunk; size > 0; size -= std::ssize(chunk)) {
    chunk.resize(std::min<std::size_t>(size, chunk_bytes));
    comm_.recv(chunk, rank);
    append_once(chunk);
  }
}

void SharedOutput::append_once(ConstBytes bytes) {
  if (comm_.rank() != 0) return;
  if (observer) observer(bytes);
  if (pending_.size() + bytes.size() < chunk_bytes) {
    pending_.insert(pending_.end(), bytes.begin(), bytes.end());
    return;
  }
  flush();
  write_at(written_, bytes);
  written_ += std::ssize(bytes);
}

void SharedOutput::overwrite(std::int64_t offset, ConstBytes bytes) {
  flush();
  if (comm_.rank() == 0) write_at(offset, bytes);
}

void SharedOutput::flush() {
  write_at(written_, pending_);
  written_ += std::ssize(pending_);
  pending_.clear();
}

void SharedOutput::write_at(std::int64_t offset, ConstBytes bytes) {
  guarded([&] { file_->write_at(offset, bytes); });
}

void SharedOutput::guarded(const std::function<void()>& step) {
  if (!file_ || failure_) return;
  try {
    step();
  } catch (const Error& error) {
    failure_ = error;
  }
}

}  // namespace dist
