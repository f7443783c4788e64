#include "runner/report/ratio.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "runner/report/plots.hpp"

namespace dist::report {
namespace {

// The chance of any false alarm if the noise is as assumed, split evenly over the comparisons
// (Bonferroni's correction).
constexpr double false_alarm_risk = 0.02;
// Scattered repeats widen the allowance for noise by this factor at most, and never past the
// largest allowance. Otherwise one disturbed repeat would hide a slowdown of two times.
constexpr double most_widening = 1.3;
constexpr double largest_allowance = 1.65;
// With too few repeats nothing is known of the scatter, so more noise is assumed.
constexpr double blind_noise_factor = 2;

// The z that a standard normal variable exceeds with this probability.
double normal_quantile(double tail) {
  double low = 0;
  double high = 10;
  while (high - low > 1e-6) {
    const double middle = (low + high) / 2;
    (std::erfc(middle / std::numbers::sqrt2) / 2 > tail ? low : high) = middle;
  }
  return low;
}

double squared_log_deviations(const std::vector<double>& times) {
  double mean = 0;
  for (const double time : times) mean += std::log(time) / static_cast<double>(times.size());
  double sum = 0;
  for (const double time : times) sum += std::pow(std::log(time) - mean, 2);
  return sum;
}

}  // namespace

Ratio compare_times(const std::vector<double>& old_times, const std::vector<double>& new_times,
                    const Tolerances& tolerances) {
  const auto old_count = static_cast<double>(old_times.size());
  const auto new_count = static_cast<double>(new_times.size());
  const bool has_repeats = std::min(old_times.size(), new_times.size()) >= enough_repeats;
  const double assumed = tolerances.noise * (has_repeats ? 1 : blind_noise_factor);
  const double seen =
      std::sqrt((squared_log_deviations(old_times) + squared_log_deviations(new_times)) /
                std::max(old_count + new_count - 2, 1.0));
  const double scale =
      normal_quantile(false_alarm_risk / static_cast<double>(tolerances.comparisons)) *
      std::sqrt(1 / old_count + 1 / new_count);
  const double width = std::exp(scale * std::max(assumed, seen));
  const double widest = std::min(std::exp(scale * assumed * most_widening), largest_allowance);
  const double limit = (1 + tolerances.threshold) * (has_repeats ? std::min(width, widest) : width);

  // Noise only adds time, so a real change moves the fastest repeat as well as the median.
  const Spread before = spread_of(old_times);
  const Spread after = spread_of(new_times);
  const double value = after.middle / before.middle;
  const auto [least, most] = std::minmax({value, after.low / before.low});
  Verdict verdict = has_repeats ? Verdict::same : Verdict::too_few_repeats;
  if (has_repeats && (most > limit || least < 1 / limit)) verdict = Verdict::unclear;
  if (least > limit) verdict = Verdict::slower;
  if (most < 1 / limit) verdict = Verdict::faster;
  return {value, value / width, value * width, verdict};
}

}  // namespace dist::report
