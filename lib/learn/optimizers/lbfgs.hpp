#pragma once

#include <deque>
#include <optional>

#include "learn/objectives/hessian.hpp"
#include "learn/objectives/objective.hpp"

namespace dist::learn {

// Limited-memory BFGS (Liu and Nocedal, 1989), on the orthant of the current weights where there is
// an l1 penalty (Andrew and Gao, 2007). It works as if the columns were centred. It starts each
// direction from the Hessian's diagonal, or for a small model from a recent Hessian, which makes
// it Newton's method where that is cheap. Each rank holds its own slots of every vector, and every
// call is collective.
class Lbfgs {
 public:
  // Takes one pass over the rows. `history` is how many steps it remembers.
  Lbfgs(const Setting& setting, Objective& objective, Weights start, int history);

  // Whether the columns are so few beside the rows that Newton's method beats a stochastic one.
  static bool is_best_from_the_start(const Problem& problem);
  // The history that suits this problem, and the least that is worth running with.
  static int full_history(const Problem& problem);
  static constexpr int least_history = 2;
  static double bytes_needed(const Problem& problem, int history);

  // Tries one point, in one pass. False if rounding leaves no way down.
  bool advance();
  // Makes the current point plus this move, of centred columns, the next one to try. With
  // `may_cross`, the l1 penalty stops no weight at 0 on the way, which would part weights that have
  // to cancel.
  void aim(Buffer<double> move, bool may_cross);
  // Whether the last point that was tried became the current one.
  bool has_moved() const { return has_moved_; }

  const Weights& weights() const { return current_.weights; }
  const Assessment& assessment() const { return current_.assessment; }

 private:
  // `position` is `weights` with the intercept of the centred columns. `slope` is the gradient
  // there, of all but the l1 penalty.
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
  void refresh_hessian();
  void precondition(Buffer<double>& vector) const;
  void choose_direction();
  void place_trial();
  void remember_step();
  double steepest_slope(const Point& point, std::int64_t i) const;
  bool has_l1(std::int64_t i) const;
  bool is_free(std::int64_t i) const;
  template <class Term>
  double total(Term term) const;

  Setting setting_;
  const Problem& problem_;
  Objective& objective_;
  std::size_t most_steps_;
  Point current_;
  Point trial_;
  Buffer<double> steepest_;
  Buffer<double> direction_;
  double length_ = 1;
  bool is_aimed_ = false;
  bool may_cross_ = false;
  bool has_moved_ = true;
  std::deque<Step> history_;  // newest first
  std::optional<Hessian> hessian_;
  int passes_since_hessian_ = 0;
  int hessians_ = 0;
};

}  // namespace dist::learn
