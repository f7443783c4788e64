#include "runner/report/axis.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "base/units.hpp"

namespace dist::report {
namespace {

constexpr double most_intervals = 7;

bool is_logarithmic(Scale scale) {
  return scale == Scale::log || scale == Scale::doubling || scale == Scale::bytes;
}

// The smallest of 1, 2 or 5 times a power of ten that is `least` or more.
double round_step(double least) {
  const double power = std::pow(10.0, std::floor(std::log10(least)));
  for (const double factor : {1, 2, 5}) {
    if (factor * power >= least) return factor * power;
  }
  return 10 * power;
}

std::string plain(double value) { return fmt::format("{:.10g}", value); }

}  // namespace

Axis::Axis(Scale scale, const std::vector<double>& values)
    : scale_(scale), low_(HUGE_VAL), high_(-HUGE_VAL) {
  for (const double value : values) {
    if (!can_show(value)) continue;
    low_ = std::min(low_, value);
    high_ = std::max(high_, value);
  }
  if (low_ > high_) low_ = high_ = 1;
  if (!is_logarithmic(scale)) {
    fit_linear();
  } else if (scale == Scale::log) {
    fit_decades();
  } else {
    fit_doublings();
  }
}

// The limits keep the arithmetic on a diverged run's figures finite.
bool Axis::can_show(double value) const {
  return std::abs(value) < 1e200 && (!is_logarithmic(scale_) || value > 1e-200);
}

double Axis::share(double value) const {
  if (!is_logarithmic(scale_)) return (value - low_) / (high_ - low_);
  return (std::log(value) - std::log(low_)) / (std::log(high_) - std::log(low_));
}

void Axis::fit_linear() {
  if (scale_ != Scale::linear) low_ = std::min(low_, 0.0);
  const double least_span = high_ == 0 && low_ == 0 ? 1 : 1e-6 * std::abs(high_);
  high_ = std::max(high_, low_ + least_span);
  double step = round_step((high_ - low_) / most_intervals);
  if (scale_ == Scale::counts) step = std::max(step, 1.0);
  const auto first = std::llround(std::floor(low_ / step));
  const auto last = std::llround(std::ceil(high_ / step));
  for (auto k = first; k <= last; ++k) {
    const double value = static_cast<double>(k) * step;
    ticks_.push_back({value, plain(value)});
  }
  low_ = ticks_.front().value;
  high_ = ticks_.back().value;
}

void Axis::fit_decades() {
  const int first = static_cast<int>(std::floor(std::log10(low_)));
  const int last = std::max(static_cast<int>(std::ceil(std::log10(high_))), first + 1);
  const bool spelled_out = first >= -3 && last <= 5;
  const int step = static_cast<int>(std::ceil((last - first) / most_intervals));
  for (int power = first; power < last + step; power += step) {
    const double value = std::pow(10.0, power);
    const std::string exponent = fmt::format("{}{}", power < 0 ? "−" : "", std::abs(power));
    ticks_.push_back(spelled_out ? Tick{value, plain(value)} : Tick{value, "10", exponent});
    if (last - first > 2 || power == last) continue;
    for (const double factor : {2, 5}) ticks_.push_back({factor * value, plain(factor * value)});
  }
  while (ticks_.size() > 2 && ticks_[1].value <= low_) ticks_.erase(ticks_.begin());
  while (ticks_.size() > 2 && ticks_[ticks_.size() - 2].value >= high_) ticks_.pop_back();
  low_ = ticks_.front().value;
  high_ = ticks_.back().value;
}

void Axis::fit_doublings() {
  const int first = static_cast<int>(std::floor(std::log2(low_)));
  const int last = std::max(static_cast<int>(std::ceil(std::log2(high_))), first + 1);
  const int step = static_cast<int>(std::ceil((last - first) / most_intervals));
  for (int power = first; power <= last; power += step) {
    const double value = std::ldexp(1.0, power);
    ticks_.push_back(
        {value, scale_ == Scale::bytes ? format_size(std::llround(value)) : plain(value)});
  }
  low_ = std::ldexp(1.0, first);
  high_ = std::ldexp(1.0, last);
}

}  // namespace dist::report
