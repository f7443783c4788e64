#pragma once

// Where the time of vi-solve goes, from the `phase` events of its runs.

#include <array>
#include <functional>

#include "runner/report/scaling.hpp"

namespace dist::report {

class PhaseSplit {
 public:
  // The last is the time of the attempts that left no events, such as one that was killed.
  static constexpr std::array names{"read",     "explore", "partition", "graph",     "sweep",
                                    "evaluate", "write",   "other",     "unrecorded"};

  struct Phase {
    double seconds = 0;
    double waiting_seconds = 0;
    double busiest_seconds = 0;  // of computing, on the rank that did the most
    double bytes = 0;
    double messages = 0;

    double computing_seconds() const { return seconds - waiting_seconds; }
    void add(const Phase& other, double weight = 1);
  };

  // Takes each event of a run, and then its summary.
  void add_event(const record::Value& event);
  void add_summary(const record::Value& summary);
  void add(const PhaseSplit& other, double weight);

  const Phase& operator[](std::size_t phase) const { return phases_[phase]; }
  Phase total() const;
  bool empty() const { return !(total().seconds > 0); }
  // "sweep 62%"
  std::string longest() const;

 private:
  std::array<Phase, names.size()> phases_{};
  int attempts_ = 0;
};

// Adds a bar and rows of details for each result whose split is not empty.
void add_phases(Section& section, const std::vector<Series>& all,
                const std::function<PhaseSplit(const Result&)>& split_of);

}  // namespace dist::report
