#include "runner/report/ratio.hpp"

#include <cmath>
#include <random>

#include "support/catch.hpp"

using namespace dist::report;

TEST_CASE("noise seldom raises an alarm, and a slowdown of two times does") {
  std::mt19937 random(1);
  // Each run drifts as a whole, its repeats scatter, and now and then one of them is disturbed.
  const auto times = [&](double slowdown) {
    const double drift = std::exp(std::uniform_real_distribution(-0.1, 0.1)(random));
    std::vector<double> all(3);
    for (double& time : all)
      time = slowdown * drift * std::exp(std::uniform_real_distribution(-0.05, 0.05)(random));
    if (random() % 3 == 0) all[1] *= 5;
    return all;
  };
  int false_alarms = 0;
  int misses = 0;
  for (int trial = 0; trial < 1000; ++trial) {
    false_alarms += compare_times(times(1), times(1), {.noise = 0.13}).verdict == Verdict::slower;
    misses += compare_times(times(1), times(2), {.noise = 0.13}).verdict != Verdict::slower;
  }
  CHECK(false_alarms < 20);
  CHECK(misses == 0);
}
