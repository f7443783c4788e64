#pragma once

// Whether one set of repeated timings is slower than another by more than noise explains.

#include <vector>

namespace dist::report {

inline constexpr std::size_t enough_repeats = 3;

struct Tolerances {
  double threshold = 0.1;  // a slowdown of this share does not count
  double noise = 0;        // the least standard deviation of a time that is assumed, as a share
  std::size_t comparisons = 1;  // that are made together, and share the risk of a false alarm
};

enum class Verdict { slower, same, faster, too_few_repeats, unclear };

struct Ratio {
  double value = 1;  // of the medians, new over old
  double low = 1;
  double high = 1;
  Verdict verdict = Verdict::same;
};

// Both lists hold at least one positive time. docs/compare.md explains the rule.
Ratio compare_times(const std::vector<double>& old_times, const std::vector<double>& new_times,
                    const Tolerances& tolerances);

}  // namespace dist::report
