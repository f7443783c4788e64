#pragma once

#include <optional>
#include <string>
#include <vector>

#include "runner/report/axis.hpp"

namespace dist::report {

struct Figure {
  std::string title;
  std::string caption;  // how to read it
  std::string svg;
};

// A middle value between two bounds.
struct Spread {
  double middle = 0;
  double low = middle;
  double high = middle;
};

// The median, the least and the most of one value or more.
Spread spread_of(std::vector<double> values);

struct Sample {
  double x = 0;
  Spread y;
};

struct Curve {
  std::string label;
  std::vector<Sample> samples;
  bool is_guide = false;  // what the others are held against, such as the ideal speed-up
};

struct AxisRequest {
  std::string title;  // with the unit
  Scale scale = Scale::from_zero;
};

struct LinePlot {
  std::string title;
  std::string caption;
  AxisRequest x;
  AxisRequest y;
  std::vector<Curve> curves;
};

struct Bar {
  std::string label;
  std::vector<double> parts;
};

struct BarPlot {
  std::string title;
  std::string caption;
  std::string axis_title;
  std::vector<std::string> part_labels;  // the last is the remainder, and is grey
  std::vector<Bar> bars;

  // Those that no bar has, except the last.
  void drop_empty_parts();
};

struct HeatCell {
  int row = 0;
  int column = 0;
  double value = 0;
  bool marked = false;
};

struct HeatMap {
  std::string title;
  std::string caption;
  std::string quantity;             // with the unit
  std::vector<std::string> labels;  // of the rows, and of the columns
  std::vector<HeatCell> cells;
};

// Each is empty if there is nothing to show.
std::optional<Figure> draw(const LinePlot& plot);
std::optional<Figure> draw(const BarPlot& plot);
std::optional<Figure> draw(const HeatMap& map);

}  // namespace dist::report
