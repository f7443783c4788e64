#pragma once

#include <deque>
#include <span>

#include "core/partition.hpp"
#include "learn/objective.hpp"
#include "learn/optimizer.hpp"

namespace dist::learn {

// Limited-memory BFGS, on the orthant of the current weights where there is an L1 penalty. It works
// as if the columns were centred and scaled. All ranks call it together; each has the weights, and
// remembers only its own block of the earlier steps.
class Lbfgs {
 public:
  // Takes one pass over the rows. The ranks' blocks cover the weights once.
  Lbfgs(const Setting& setting, Weights start, Range block);

  static double bytes_needed(std::int64_t weights, Range block);

  // Tries one point, in one pass. False if rounding leaves no way down.
  bool advance();

  const Weights& weights() const { return current_.weights; }
  const Assessment& assessment() const { return current_.assessment; }

 private:
  // `position` and `slope` cover the block. They hold the intercept of the centred columns, and the
  // gradient of all but the L1 penalty.
  struct Point {
    Weights weights;
    Assessment assessment;
    Buffer<double> position;
    Buffer<double> slope;
  };
  struct Step {
    Buffer<double> move;
    Buffer<double> slope_change;
  };

  void evaluate(Point& point);
  void place_trial();
  void choose_direction();
  void remember_step();
  Buffer<double> steepest_slope(const Point& point) const;
  std::vector<double> score_of_mean_row(const Weights& weights) const;
  bool has_l1(std::int64_t i) const;
  template <class Term>
  double total(Term term) const;

  Setting setting_;
  const Problem& problem_;
  Range block_;
  Point current_;
  Point trial_;
  Buffer<double> gradient_;
  Buffer<double> steepest_;
  Buffer<double> direction_;
  double length_ = 1;
  std::deque<Step> history_;  // newest first
};

}  // namespace dist::learn
