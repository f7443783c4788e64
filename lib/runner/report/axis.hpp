#pragma once

#include <string>
#include <vector>

namespace dist::report {

enum class Scale {
  linear,     // fitted to the data
  from_zero,  // linear
  counts,     // from zero, with whole numbers as ticks
  log,
  doubling,  // logarithmic, with powers of two as ticks
  bytes,     // the same, as "4 KiB"
};

struct Tick {
  double value = 0;
  std::string label;
  std::string exponent;  // raised after the label
};

// A range with round ends that holds the data, and its ticks.
class Axis {
 public:
  // Leaves out the values that it cannot show.
  Axis(Scale scale, const std::vector<double>& values);

  bool can_show(double value) const;
  // 0 at the low end and 1 at the high end.
  double share(double value) const;
  const std::vector<Tick>& ticks() const { return ticks_; }

 private:
  void fit_linear();
  void fit_decades();
  void fit_doublings();

  Scale scale_;
  double low_;
  double high_;
  std::vector<Tick> ticks_;
};

}  // namespace dist::report
