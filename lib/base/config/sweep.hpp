#pragma once

#include <string>
#include <vector>

#include "base/config/experiment.hpp"

namespace dist::config {

inline constexpr int max_sweep_points = 10'000;

struct SweepOptions {
  int repeats = 1;
  Words together;
};

void declare(Schema& schema, SweepOptions& options);

struct Point {
  std::string folder;                // "ranks-4_comm-period-10_repeat-2"
  std::vector<std::size_t> choices;  // which value of each axis
  int repeat = 1;
};

// Every point, or none if the experiment is a single run. run.ranks varies slowest, so that the
// points of one rank count are neighbours, and the repeat fastest.
std::vector<Point> expand(const Experiment& experiment, const Schema& schema,
                          const SweepOptions& options);

// The settings of one point, as those of a single run.
Settings settings_at(const Experiment& experiment, const Point& point);

}  // namespace dist::config
