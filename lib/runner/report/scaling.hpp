#pragma once

// Work time against rank count, for any job.

#include <optional>
#include <string>
#include <vector>

#include "runner/report/section.hpp"

namespace dist::report {

// The repeats of a point, taken together.
struct Result {
  const Point& point;
  std::string label;
  std::string statuses;        // "3 ok"
  std::optional<Spread> work;  // seconds, of the runs that count
  // The one or two runs whose mean time is the median. With no time, the first run.
  std::vector<const Run*> middle_runs;
  std::optional<Spread> speedup;
  std::optional<Spread> efficiency;  // per cent
  std::vector<const Run*> counted_runs = middle_runs;

  const Run& typical() const { return *middle_runs.front(); }
};

struct Series {
  const Variant& variant;
  std::vector<Result> results;
  int base_ranks = 0;  // of the first result that has a time
};

std::vector<Series> series_of(const Study& study);

// A section whose table has a row for each result, in order, with its time and speed-up.
Section scaling_section(const Study& study, const std::vector<Series>& all);
void add_scaling_plots(Section& section, const std::vector<Series>& all);

}  // namespace dist::report
