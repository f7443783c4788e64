#include "learn/optimizers/lbfgs.hpp"

#include <vector>

namespace dist::learn {
namespace {

// Armijo's condition, with the constant of Nocedal and Wright.
constexpr double sufficient_decrease = 1e-4;
// A rejected step is cut to between these shares of its length.
constexpr double deepest_cut = 0.05;
constexpr double lightest_cut = 0.5;
constexpr double shortest_length = 1e-12;
// Below this, a step that the caller aimed gives way to our own direction.
constexpr double shortest_aimed_length = 0.01;
// Two objectives that are relatively this close differ by rounding alone.
constexpr double objective_noise = 1e-13;

// Small models can afford to remember enough for the worst conditioning.
constexpr std::int64_t small_model_weights = 10'000;
constexpr int small_model_history = 60;
constexpr int large_model_history = 8;

// The first Hessians are outdated by the very step that they give, so a sample of the rows will do,
// if it has this many for each weight.
constexpr int rough_hessians = 4;
constexpr int rough_thinning = 8;
constexpr std::int64_t sampled_rows_of_a_weight = 50;
// With that many rows, a Hessian is kept while each step cuts the gap by this factor.
constexpr double fall_of_a_good_hessian = 20;
// Newton's method takes about 6 Hessians, and sdca about 15 epochs of two passes each.
constexpr double most_passes_of_a_cheap_hessian = 8;

bool has_rows_to_spare(const Problem& problem) {
  return problem.rows >=
         rough_thinning * sampled_rows_of_a_weight * problem.all_slots * problem.outputs;
}

}  // namespace

bool Lbfgs::is_best_from_the_start(const Problem& problem) {
  return problem.penalty.l1 == 0 &&
         Hessian::cost_in_passes(problem).value_or(HUGE_VAL) <= most_passes_of_a_cheap_hessian;
}

Lbfgs::Lbfgs(const Setting& setting, Objective& objective, Weights start, int history)
    : setting_(setting),
      problem_(setting.problem),
      objective_(objective),
      most_steps_(history),
      steepest_(start.size()) {
  current_.position = current_.weights = std::move(start);
  shift_intercept(setting_, current_.position, +1);
  evaluate(current_);
  refresh_hessian();
  choose_direction();
}

int Lbfgs::full_history(const Problem& problem) {
  const bool is_small = problem.all_slots * problem.outputs <= small_model_weights;
  return is_small ? small_model_history : large_model_history;
}

double Lbfgs::bytes_needed(const Problem& problem, int history) {
  const double vectors = 9 + 2 * history;
  const auto slopes = static_cast<double>(problem.most_rows_of_a_rank * problem.outputs);
  return sizeof(double) * (vectors * static_cast<double>(problem.weights()) + slopes);
}

template <class Term>
double Lbfgs::total(Term term) const {
  double sum = 0;
  for (std::int64_t i = 0; i < problem_.weights(); ++i) sum += term(i);
  return setting_.ranks.total(sum);
}

bool Lbfgs::has_l1(std::int64_t i) const {
  return problem_.penalty.l1 > 0 && i >= problem_.first_penalized() * problem_.outputs;
}

// Whether the l1 penalty lets this weight move.
bool Lbfgs::is_free(std::int64_t i) const {
  return !has_l1(i) || current_.position[i] != 0 || steepest_[i] != 0;
}

void Lbfgs::evaluate(Point& point) {
  point.assessment = objective_.assess(point.weights);
  point.slope.assign(objective_.gradient().begin(), objective_.gradient().end());
  for (auto i = problem_.first_penalized() * problem_.outputs; i < problem_.weights(); ++i) {
    point.slope[i] += problem_.penalty.l2 * point.weights[i];
  }
  ++passes_since_hessian_;
}

// The subgradient of least length.
double Lbfgs::steepest_slope(const Point& point, std::int64_t i) const {
  if (!has_l1(i)) return point.slope[i];
  const double x = point.position[i];
  const double l1 = problem_.penalty.l1;
  return x == 0 ? shrink(point.slope[i], l1) : point.slope[i] + std::copysign(l1, x);
}

// A new Hessian is made once the passes since the last have cost as much as it does, so that it
// can at most double the time.
void Lbfgs::refresh_hessian() {
  const std::optional<double> cost = Hessian::cost_in_passes(problem_);
  if (!cost || problem_.penalty.l1 > 0) return;
  const bool is_serving =
      hessian_ && fall_of_a_good_hessian * current_.assessment.gap < trial_.assessment.gap;
  if (is_serving && has_rows_to_spare(problem_)) return;
  const bool is_constant = problem_.loss->name() == "squared";
  const bool is_rough = !is_constant && hessians_ < rough_hessians && has_rows_to_spare(problem_);
  const int thinning = is_rough ? rough_thinning : 1;
  if (passes_since_hessian_ < *cost / thinning) return;
  hessian_.emplace(setting_, objective_.slopes(), std::span<const double>(), thinning);
  ++hessians_;
  passes_since_hessian_ = 0;
  history_.clear();
}

// Multiplies by the first guess of the inverse Hessian.
void Lbfgs::precondition(Buffer<double>& vector) const {
  if (hessian_) return hessian_->solve(vector);
  for (std::int64_t slot = 0; slot < problem_.slots(); ++slot) {
    const double variance =
        slot < problem_.first_penalized() ? 1 : problem_.moments[slot].variance();
    for (int k = 0; k < problem_.outputs; ++k) {
      const std::int64_t i = slot * problem_.outputs + k;
      const double diagonal =
          current_.assessment.curvature[k] * variance + problem_.penalty_of(slot).l2;
      vector[i] = diagonal > 0 && is_free(i) ? vector[i] / diagonal : 0;
    }
  }
}

// The two-loop recursion, over the free weights.
void Lbfgs::choose_direction() {
  for (std::int64_t i = 0; i < problem_.weights(); ++i) steepest_[i] = steepest_slope(current_, i);
  Buffer<double>& d = direction_ = steepest_;
  const auto add_to_direction = [&](double factor, const Buffer<double>& vector) {
    for (std::int64_t i = 0; i < problem_.weights(); ++i) d[i] += factor * is_free(i) * vector[i];
  };

  struct Used {
    const Step* step;
    double curvature;
    double share;
  };
  std::vector<Used> used;
  for (const Step& step : history_) {
    const double curvature =
        total([&](auto i) { return is_free(i) * step.move[i] * step.slope_change[i]; });
    if (!(curvature > 0)) continue;
    const double share = total([&](auto i) { return step.move[i] * d[i]; }) / curvature;
    add_to_direction(-share, step.slope_change);
    used.push_back({&step, curvature, share});
  }
  precondition(d);
  if (!used.empty()) {
    // Scale the first guess to agree with the newest step (Shanno and Phua).
    const Buffer<double>& change = used.front().step->slope_change;
    Buffer<double>& scaled = trial_.slope = change;
    precondition(scaled);
    const double stretch =
        used.front().curvature / total([&](auto i) { return change[i] * scaled[i]; });
    for (double& part : d) part *= stretch;
  }
  for (; !used.empty(); used.pop_back()) {
    const Step& step = *used.back().step;
    const double back = total([&](auto i) { return step.slope_change[i] * d[i]; });
    add_to_direction(used.back().share - back / used.back().curvature, step.move);
  }
  for (double& part : d) part = -part;
  is_aimed_ = may_cross_ = false;
  length_ = 1;
}

void Lbfgs::aim(Buffer<double> move, bool may_cross) {
  direction_ = std::move(move);
  is_aimed_ = true;
  may_cross_ = may_cross;
  length_ = 1;
}

void Lbfgs::place_trial() {
  trial_.position.resize(problem_.weights());
  for (std::int64_t i = 0; i < problem_.weights(); ++i) {
    const double from = current_.position[i];
    const double to = from + length_ * direction_[i];
    const double side = from != 0 ? from : -steepest_[i];
    trial_.position[i] = has_l1(i) && !may_cross_ && to * side <= 0 ? 0 : to;
  }
  trial_.weights = trial_.position;
  shift_intercept(setting_, trial_.weights, -1);
}

void Lbfgs::remember_step() {
  if (history_.size() == most_steps_) history_.pop_back();
  Step step{trial_.position, trial_.slope};
  for (std::int64_t i = 0; i < problem_.weights(); ++i) {
    step.move[i] -= current_.position[i];
    step.slope_change[i] -= current_.slope[i];
  }
  history_.push_front(std::move(step));
}

bool Lbfgs::advance() {
  place_trial();
  evaluate(trial_);
  const auto move = [&](std::int64_t i) { return trial_.position[i] - current_.position[i]; };
  const double promised = total([&](auto i) { return steepest_[i] * move(i); });
  double change = trial_.assessment.objective - current_.assessment.objective;
  if (std::abs(change) <= objective_noise * current_.assessment.objective) {
    // The slopes at both ends still tell what the difference of the objectives no longer can.
    change = (promised + total([&](auto i) { return steepest_slope(trial_, i) * move(i); })) / 2;
  }
  has_moved_ = promised < 0 && change <= sufficient_decrease * promised;
  if (has_moved_) {
    remember_step();
    std::swap(current_, trial_);
    refresh_hessian();
    choose_direction();
    return true;
  }

  // Go to the lowest point of the parabola through what is known. A NaN takes the deepest cut.
  const double lowest = promised / (2 * (promised - change));
  length_ *= lowest > deepest_cut ? std::min(lowest, lightest_cut) : deepest_cut;
  if (is_aimed_ && length_ < shortest_aimed_length) choose_direction();
  if (length_ >= shortest_length) return true;
  if (history_.empty() && !hessian_) return false;
  history_.clear();
  hessian_.reset();
  choose_direction();
  return true;
}

}  // namespace dist::learn
