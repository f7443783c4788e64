#pragma once

// The runs that a report is about, sorted into what is compared with what.

#include <optional>
#include <string>
#include <vector>

#include "runner/record/folder.hpp"

namespace dist::report {

struct Run : record::RunFolder {
  // As in the summary, or "unfinished".
  std::string status() const { return summary.is_null() ? "unfinished" : summary["status"].text(); }
  double work_seconds() const { return summary["seconds"]["work"].number(); }
};

// The repeats of one variant at one rank count.
struct Point {
  int ranks = 1;
  std::vector<Run> runs;

  // "2", or "1 to 2" if the repeats differ.
  std::string nodes() const;
};

// Runs that differ in their rank count and seed alone, or in keys that go with the rank count.
struct Variant {
  std::string label;          // what sets it apart from the others; empty for the only one
  bool weak_scaling = false;  // the problem grows with the rank count
  std::vector<Point> points;  // by rising rank count
};

struct Study {
  std::string job;
  std::vector<Variant> variants;

  // The variant's label and the rank count, as far as they tell points apart; never empty.
  std::string label_of(const Variant& variant, const Point& point) const;
};

struct Studies {
  std::string title;
  std::vector<Study> by_job;
  std::vector<std::string> not_started;  // folders of sweep points
};

// Each folder holds a run, a sweep, or several of them.
Studies read_studies(const std::vector<std::string>& folders);

// Valid UTF-8 with no control characters, which is safe for a terminal and for XML.
std::string printable(std::string_view text);

}  // namespace dist::report
