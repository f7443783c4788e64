#pragma once

// Two runs or sweeps, point by point.

#include <optional>
#include <string>
#include <vector>

#include "base/text_table.hpp"
#include "runner/record/value.hpp"
#include "runner/report/ratio.hpp"

namespace dist::report {

// A figure of the runs that is judged in place of their times.
struct JudgedMetric {
  std::string name;
  bool higher_is_better = false;
};

struct CompareOptions {
  double threshold = Tolerances().threshold;
  std::optional<double> noise;  // by default, what suits the job
  std::optional<JudgedMetric> metric;
};

struct Comparison {
  struct Row {
    std::string point;
    std::string measure;  // "work", or in a benchmark "auto at 4 KiB", or the metric
    std::vector<double> old_values;
    std::vector<double> new_values;  // empty if the point failed
    Ratio ratio;                     // above 1 is worse
  };
  struct Difference {
    std::string what;  // a field of the manifests, or a key
    std::string old_value;
    std::string new_value;
  };

  double threshold = 0;
  std::optional<JudgedMetric> metric;
  std::vector<Row> rows;  // the worst first
  std::vector<Difference> differences;
  std::vector<std::string> unmatched;  // points that only one side has timed

  std::size_t count(Verdict verdict) const;
  TextTable table() const;
  TextTable differences_table() const;
  std::string conclusion() const;  // whole sentences
  std::string text() const;
  record::Value json() const;
};

// Each folder holds a run or a sweep. No rows means that they share no point.
Comparison compare(const std::string& old_folder, const std::string& new_folder,
                   const CompareOptions& options = {});

}  // namespace dist::report
