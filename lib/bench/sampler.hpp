#pragma once

#include <functional>
#include <span>
#include <vector>

#include "parallel/comm/comm.hpp"

namespace dist::bench {

// Seconds for one call.
struct Timing {
  double median = 0;
  double p5 = 0;
  double p95 = 0;
};

// Whether the samples scatter so much that their median says little.
constexpr bool has_wide_spread(double p5, double p95) { return p95 > 2 * p5; }
inline constexpr std::string_view wide_spread_note =
    "Where the spread is wide, the 95th percentile of a time is over twice its 5th: do not trust "
    "that ratio.";

Timing summarize(std::vector<double> seconds);

// The ranks that time something together: given this rank's figure, it waits for the others and
// returns the largest.
using Team = std::function<double(double)>;

Team whole_group(Comm& comm);
Team pair_with(Comm& comm, int partner);

// Samples start at different bytes of their input, so that data left from an earlier one is wrong.
constexpr std::size_t input_start(int sample) { return sample % 7 * std::size_t{64}; }
inline constexpr std::size_t latest_input_start = input_start(6);

// Something to time.
struct Candidate {
  std::function<void(int sample)> prepare;  // chooses the input, and spoils the output
  std::function<void()> run;
  std::function<std::int64_t()> count_wrong;  // items of the output
  // If no rank can finish a call before all have begun it, calls are timed back to back. Otherwise
  // they would overlap, so the ranks meet before each.
  bool keeps_ranks_in_step = true;
};

struct Measurement {
  Timing timing;           // of the slowest rank
  std::int64_t wrong = 0;  // in the worst sample of the worst rank
};

// Collective. Warms the candidates up, then samples them in turns, so that noise falls on all
// alike, for about `seconds` in all. Every sample's output is checked, outside the timed part.
std::vector<Measurement> measure(const Team& team, std::span<const Candidate> candidates,
                                 double seconds);

}  // namespace dist::bench
