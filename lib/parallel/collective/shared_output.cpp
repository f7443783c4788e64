#include "parallel/collective/shared_output.hpp"

#include <algorithm>

#include "parallel/collective/agree.hpp"

namespace dist {
namespace {

constexpr std::size_t chunk_bytes = 1 << 20;
// Small sends do not wait for their receive, so the ranks meet now and then.
constexpr std::int64_t appends_between_agreements = 256;

}  // namespace

void SharedOutput::write(Comm& comm, const std::string& path,
                         const std::function<void(SharedOutput&)>& fill) {
  SharedOutput output(comm);
  try {
    on_first_rank(comm, [&] { output.file_.emplace(draft_of(path)); });
    fill(output);
    output.flush();
    on_first_rank(comm, [&] {
      if (output.failure_) throw Error(*output.failure_);
      output.file_->close();
      publish_draft(path);
    });
  } catch (...) {
    if (comm.rank() == 0) discard_draft(path);
    throw;
  }
}

void SharedOutput::append(ConstBytes mine) {
  if (comm_.rank() == 0) {
    append_once(mine);
    std::vector<std::byte> chunk;
    for (int rank = 1; rank < comm_.size(); ++rank) {
      for (auto left = comm_.recv_value<std::size_t>(rank); left > 0; left -= chunk.size()) {
        chunk.resize(std::min(left, chunk_bytes));
        comm_.recv(chunk, rank);
        append_once(chunk);
      }
    }
  } else {
    comm_.send_value(mine.size(), 0);
    for (std::size_t at = 0; at < mine.size(); at += chunk_bytes)
      comm_.send(mine.subspan(at, std::min(mine.size() - at, chunk_bytes)), 0);
  }
  if (++appends_ % appends_between_agreements == 0) throw_first_error(comm_, failure_);
}

void SharedOutput::append_once(ConstBytes bytes) {
  if (!file_) return;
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
  write_at(offset, bytes);
}

void SharedOutput::flush() {
  write_at(written_, pending_);
  written_ += std::ssize(pending_);
  pending_.clear();
}

void SharedOutput::write_at(std::int64_t offset, ConstBytes bytes) {
  if (!file_ || failure_) return;
  try {
    file_->write_at(offset, bytes);
  } catch (const Error& error) {
    failure_ = error;
  }
}

}  // namespace dist
