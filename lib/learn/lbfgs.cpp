#include "learn/lbfgs.hpp"

#include <vector>

namespace dist::learn {
namespace {

constexpr double sufficient_decrease = 1e-4;
constexpr double shortest_length = 1e-12;
constexpr double objective_noise = 1e-13;

// Small models can afford to remember enough for the worst conditioning.
std::size_t steps_remembered(std::int64_t weights) { return weights <= 10'000 ? 60 : 8; }

}  // namespace

Lbfgs::Lbfgs(const Setting& setting, Weights start, Range block)
    : setting_(setting), problem_(setting.problem), block_(block), gradient_(start.size()) {
  current_.weights = std::move(start);
  evaluate(current_);
  choose_direction();
}

double Lbfgs::bytes_needed(std::int64_t weights, Range block) {
  const auto arrays_of_block = static_cast<double>(6 + 2 * (steps_remembered(weights) + 1));
  return sizeof(double) * (3.0 * weights + arrays_of_block * block.size());
}

template <class Term>
double Lbfgs::total(Term term) const {
  double sum = 0;
  for (std::int64_t i = 0; i < block_.size(); ++i) sum += term(i);
  setting_.sum({&sum, 1});
  return sum;
}

bool Lbfgs::has_l1(std::int64_t i) const {
  return problem_.penalty.l1 > 0 && block_.begin + i >= problem_.outputs;
}

// Without the intercept.
std::vector<double> Lbfgs::score_of_mean_row(const Weights& weights) const {
  std::vector<double> scores(problem_.outputs);
  for (std::int64_t key = 1; key < problem_.keys(); ++key) {
    for (int k = 0; k < problem_.outputs; ++k) {
      scores[k] += problem_.moments[key].mean * weights[key * problem_.outputs + k];
    }
  }
  return scores;
}

void Lbfgs::evaluate(Point& point) {
  point.assessment = assess(problem_, setting_.examples, point.weights, gradient_, setting_.sum);
  const std::vector<double> offsets = score_of_mean_row(point.weights);
  point.position.resize(block_.size());
  point.slope.resize(block_.size());
  for (std::int64_t i = 0; i < block_.size(); ++i) {
    const std::int64_t at = block_.begin + i;
    const std::int64_t key = at / problem_.outputs;
    const std::int64_t k = at % problem_.outputs;
    point.position[i] = point.weights[at];
    point.slope[i] = gradient_[at];
    if (key == intercept_key) {
      point.position[i] += offsets[k];
    } else {
      point.slope[i] +=
          problem_.penalty.l2 * point.weights[at] - problem_.moments[key].mean * gradient_[k];
    }
  }
}

// The subgradient of least length.
Buffer<double> Lbfgs::steepest_slope(const Point& point) const {
  Buffer<double> slope = point.slope;
  const double l1 = problem_.penalty.l1;
  for (std::int64_t i = 0; i < block_.size(); ++i) {
    if (!has_l1(i)) continue;
    const double x = point.position[i];
    slope[i] = x == 0 ? shrink(slope[i], l1) : slope[i] + std::copysign(l1, x);
  }
  return slope;
}

// The two-loop recursion, over the weights that the L1 penalty does not pin at zero.
void Lbfgs::choose_direction() {
  steepest_ = steepest_slope(current_);
  Buffer<double> free(block_.size());
  Buffer<double> scale(block_.size());  // the inverse of the Hessian's diagonal, roughly
  for (std::int64_t i = 0; i < block_.size(); ++i) {
    const std::int64_t key = (block_.begin + i) / problem_.outputs;
    const double variance = key == intercept_key ? 1 : problem_.moments[key].variance();
    const double diagonal = current_.assessment.curvature * variance + problem_.penalty_of(key).l2;
    free[i] = has_l1(i) && current_.position[i] == 0 && steepest_[i] == 0 ? 0 : 1;
    scale[i] = diagonal > 0 ? free[i] / diagonal : 0;
  }

  Buffer<double>& d = direction_ = steepest_;
  struct Used {
    const Step* step;
    double curvature;
    double share;
  };
  std::vector<Used> used;
  for (const Step& step : history_) {
    const double curvature =
        total([&](auto i) { return free[i] * step.move[i] * step.slope_change[i]; });
    if (!(curvature > 0)) continue;
    const double share = total([&](auto i) { return step.move[i] * d[i]; }) / curvature;
    for (std::size_t i = 0; i < d.size(); ++i) d[i] -= share * free[i] * step.slope_change[i];
    used.push_back({&step, curvature, share});
  }
  double stretch = 1;
  if (!used.empty()) {
    const Buffer<double>& change = used.front().step->slope_change;
    stretch =
        used.front().curvature / total([&](auto i) { return change[i] * change[i] * scale[i]; });
  }
  for (std::size_t i = 0; i < d.size(); ++i) d[i] *= stretch * scale[i];
  for (; !used.empty(); used.pop_back()) {
    const Step& step = *used.back().step;
    const double back = total([&](auto i) { return step.slope_change[i] * d[i]; });
    const double share = used.back().share - back / used.back().curvature;
    for (std::size_t i = 0; i < d.size(); ++i) d[i] += share * free[i] * step.move[i];
  }
  for (double& part : d) part = -part;
  length_ = 1;
}

void Lbfgs::place_trial() {
  trial_.weights.assign(current_.weights.size(), 0.0);
  for (std::int64_t i = 0; i < block_.size(); ++i) {
    const double from = current_.position[i];
    const double to = from + length_ * direction_[i];
    const double side = from != 0 ? from : -steepest_[i];
    trial_.weights[block_.begin + i] = has_l1(i) && to * side <= 0 ? 0 : to;
  }
  setting_.sum(trial_.weights);
  const std::vector<double> offsets = score_of_mean_row(trial_.weights);
  for (int k = 0; k < problem_.outputs; ++k) trial_.weights[k] -= offsets[k];
}

void Lbfgs::remember_step() {
  Step step{trial_.position, trial_.slope};
  for (std::int64_t i = 0; i < block_.size(); ++i) {
    step.move[i] -= current_.position[i];
    step.slope_change[i] -= current_.slope[i];
  }
  if (history_.size() == steps_remembered(problem_.weights())) history_.pop_back();
  history_.push_front(std::move(step));
}

bool Lbfgs::advance() {
  place_trial();
  evaluate(trial_);
  const auto along_move = [&](const Buffer<double>& slope) {
    return total([&](auto i) { return slope[i] * (trial_.position[i] - current_.position[i]); });
  };
  const double promised = along_move(steepest_);
  double change = trial_.assessment.objective - current_.assessment.objective;
  if (std::abs(change) <= objective_noise * current_.assessment.objective) {
    // The slopes at both ends still tell what the difference of the objectives no longer can.
    change = (promised + along_move(steepest_slope(trial_))) / 2;
  }
  if (promised < 0 && change <= sufficient_decrease * promised) {
    remember_step();
    std::swap(current_, trial_);
    choose_direction();
    return true;
  }

  // Go to the lowest point of the parabola through what is known, within bounds that NaN fails.
  const double lowest = promised / (2 * (promised - change));
  length_ *= lowest > 0.05 ? std::min(lowest, 0.5) : 0.05;
  if (length_ >= shortest_length) return true;
  if (history_.empty()) return false;
  history_.clear();
  choose_direction();
  return true;
}

}  // namespace dist::learn
