#pragma once

#include <array>
#include <cstdint>
#include <utility>

#include "base/stopwatch.hpp"

namespace dist {

// Where one rank's time and messages go, like PETSc's log stages. Phases nest, and each moment
// counts for the innermost one. For one thread only.
class Profile {
 public:
  enum class Phase { other, read, explore, partition, graph, sweep, evaluate, write };
  static constexpr std::array names{"other", "read",  "explore",  "partition",
                                    "graph", "sweep", "evaluate", "write"};

  struct Tally {
    double seconds = 0;
    double waiting_seconds = 0;  // of those, for other ranks and the network
    std::int64_t bytes = 0;
    std::int64_t messages = 0;
  };
  using Tallies = std::array<Tally, names.size()>;

  // Of a phase. Without a profile, it does nothing.
  class Scope {
   public:
    Scope(Profile* profile, Phase phase)
        : profile_(profile), outer_(profile != nullptr ? profile->enter(phase) : phase) {}
    Scope(const Scope&) = delete;
    Scope& operator=(const Scope&) = delete;
    ~Scope() {
      if (profile_ != nullptr) profile_->enter(outer_);
    }

   private:
    Profile* profile_;
    Phase outer_;
  };

  Tally& current() { return tallies_[static_cast<std::size_t>(phase_)]; }
  const Tallies& tallies() {
    enter(phase_);
    return tallies_;
  }

  // Returns wait(), whose time counts as waiting.
  template <class Wait>
  static auto waiting(Profile* profile, const Wait& wait) {
    if (profile == nullptr) return wait();
    const Stopwatch watch;
    const auto result = wait();
    profile->current().waiting_seconds += watch.seconds();
    return result;
  }

 private:
  // Returns the phase that it leaves.
  Phase enter(Phase phase) {
    current().seconds += clock_.seconds();
    clock_.restart();
    return std::exchange(phase_, phase);
  }

  Tallies tallies_{};
  Phase phase_ = Phase::other;
  Stopwatch clock_;
};

}  // namespace dist
