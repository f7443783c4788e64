#include "parallel/layout/rounds.hpp"

namespace dist {

void Rounds::conclude(std::span<const Note> notes) {
  constexpr std::int64_t work_of_messages = 1000;
  std::int64_t sum = 0, most = 0, at_work = 0;
  bool has_failed = false;
  go_on_ = false;
  for (const Note note : notes) {
    sum += note.work;
    most = std::max(most, std::int64_t{note.work});
    at_work += note.work > 0 ? 1 : 0;
    largest_size_ = std::max(largest_size_, note.size);
    go_on_ |= note.has_more;
    has_failed |= note.has_failed;
  }
  if (has_failed) throw_first_error(group_.comm(), failure_);
  mine_ = {};
  ++count_;
  total_work_ += sum;
  // A little above the mean, so that a rank with more carries the rest over.
  if (at_work > 0) quantum_ = std::clamp(sum / at_work * 5 / 4, least_quantum, largest_quantum);
  group_.allow_stop(most + (notes.size() > 1 ? work_of_messages : 1));
}

}  // namespace dist
