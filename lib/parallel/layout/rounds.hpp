#pragma once

#include "parallel/collective/all_to_all.hpp"
#include "parallel/layout/group.hpp"

namespace dist {

// The pace of a worklist that is spread over ranks. In a round, each rank follows its own list for
// as long as that lasts, up to a quantum, and then all trade what they have found for each other.
// So a narrow frontier runs on without a message, and a busy rank feeds the idle ones early. All
// decisions go by counts, so that a run repeats bit for bit.
class Rounds {
 public:
  // Work is counted in visits of a state.
  explicit Rounds(Group& group)
      : group_(group), quantum_(group.comm().size() > 1 ? least_quantum : largest_quantum) {}

  std::int64_t quantum() const { return quantum_; }
  std::int64_t count() const { return count_; }
  // Of all ranks, so far.
  std::int64_t total_work() const { return total_work_; }
  std::int64_t largest_size() const { return largest_size_; }
  // Whether any rank had more to do in the last round, or sent something.
  bool go_on() const { return go_on_; }

  // A rank cannot leave by itself, so an exception from `step` waits for the end of the round.
  template <class Step>
  void guarded(const Step& step) {
    try {
      if (!failure_) step();
    } catch (...) {
      failure_ = current_error();
    }
  }
  // Says what this rank has done in the round, and the size of whatever it holds.
  void report(std::int64_t work, bool has_more, std::int64_t size = 0) {
    mine_ = {work, has_more, false, size};
  }

  // Collective, and may throw AgreedError. Ends the round with an all_to_all().
  template <Items Container>
  std::vector<Container> trade(std::vector<Container> outgoing) {
    mine_.has_more |= std::ranges::any_of(outgoing, [](auto& part) { return !part.empty(); });
    mine_.has_failed = failure_.has_value();
    notes_.resize(outgoing.size());
    const Stopwatch watch;
    outgoing = all_to_all(group_.comm(), std::move(outgoing), bytes_of(std::span{&mine_, 1}),
                          writable_bytes_of(notes_));
    group_.traffic().seconds += watch.seconds();
    conclude(notes_);
    return outgoing;
  }
  // The same for a group of one.
  void end_alone() {
    mine_.has_failed = failure_.has_value();
    conclude({&mine_, 1});
  }

 private:
  // Between several times the cost of a round's messages, and a few milliseconds.
  static constexpr std::int64_t least_quantum = 1024, largest_quantum = 1 << 16;

  struct Note {
    std::int64_t work : 62 = 0;
    bool has_more : 1 = false;
    bool has_failed : 1 = false;
    std::int64_t size = 0;
  };

  void conclude(std::span<const Note> notes);

  Group& group_;
  std::int64_t quantum_;
  std::int64_t count_ = 0, total_work_ = 0, largest_size_ = 0;
  bool go_on_ = true;
  Note mine_;
  std::vector<Note> notes_;
  std::optional<Error> failure_;
};

}  // namespace dist
