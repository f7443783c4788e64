#include "markov/solve/long_run/balance.hpp"

#include <cmath>

#include "markov/solve/linear/solver.hpp"
#include "markov/solve/methods/extrapolation.hpp"

namespace dist::markov {
namespace {

// Each linear solve shrinks the residual by this factor.
constexpr double solve_reduction = 1e-6;

double& side_of(Bounds& both, int side) { return side == 0 ? both.low : both.high; }
double sum_of(Pair both) { return both[0] + both[1]; }

}  // namespace

Balance::Balance(Group& group, const linear::System& chain)
    : group_(group),
      inflows_(transposed(group.comm(), chain)),
      layout_(group, inflows_.rows(), inflows_.column),
      slots_(inflows_.column),
      leaving_(chain.leak),
      x_(layout_.slots().count, exactly(0)),
      residuals_{Scratch<double>(chain.rows()), Scratch<double>(chain.rows())},
      work_(static_cast<std::int64_t>(group.max(chain.rows()))) {
  layout_.to_slots(slots_);
  for (Index state = 0; state < chain.rows(); ++state) {
    if (chain.entries_of(state).size() > 0) leaving_[state] = chain.weight_of(state);
  }
}

Pair Balance::arriving(Index state) const {
  Pair sum{0, 0};
  for (const Index k : inflows_.entries_of(state))
    sum += inflows_.weight[k] * pair_of(x_[slots_[k]]);
  return sum;
}

Balance::Norms Balance::measure(std::span<const double> source) {
  layout_.share(x_);
  const TwoShares x = shares();
  Norms norms{};
  for (Index state = 0; state < inflows_.rows(); ++state) {
    const Pair in = arriving(state) + (source.empty() ? 0 : source[state]);
    const Pair residual = in - leaving_[state] * pair_of(x[state]);
    for (const int side : {0, 1}) residuals_[side][state] = residual[side];
    norms.residual += greater(residual, -residual);
    norms.flow += greater(in, -in);
  }
  group_.allow_stop(work_);
  return group_.combine(
      norms, [](Norms a, Norms b) { return Norms{a.residual + b.residual, a.flow + b.flow}; });
}

// A state that is left rarely can hold nearly all the mass, and hide how the rest is shared.
bool Balance::are_alike(double tolerance) {
  double apart = 0, flows_apart = 0, flow = 0;
  for (Index state = 0; const Bounds both : shares()) {
    apart += std::abs(both.high - both.low);
    flows_apart += leaving_[state] * std::abs(both.high - both.low);
    flow += leaving_[state++] * both.low;
  }
  const auto [all_apart, all_flows_apart] = group_.sum(apart, flows_apart);
  return all_flows_apart <= tolerance * group_.sum(flow) && all_apart <= tolerance;
}

bool Balance::is_done(const Norms& norms, double tolerance) {
  return norms.flow[0] == 0 ||
         (norms.is_balanced(0) && (norms.is_balanced(1) || are_alike(tolerance)));
}

// Gauss-Seidel carries mass along a whole run of states in one pass, if it goes their way. A
// source adds to the inflows of the second distribution.
void Balance::sweep_both_ways(const Recurrence& recurrence, std::span<const double> source) {
  const TwoShares x = shares();
  const std::span<const Index> states = recurrence.circulating();
  // Ranks that only trade their old values might swap them for ever.
  const bool is_damped = group_.comm().size() > 1;
  const std::vector<Bounds> before(x.begin(), is_damped ? x.end() : x.begin());
  const auto settle = [&](Index state) {
    const Pair added{0, source.empty() ? 0 : source[state]};
    x[state] = bounds_of((arriving(state) + added) * (1 / leaving_[state]));
  };
  layout_.share(x_);
  std::for_each(states.begin(), states.end(), settle);
  layout_.share(x_);
  std::for_each(states.rbegin(), states.rend(), settle);
  for (std::size_t state = 0; state < before.size(); ++state)
    x[state] = bounds_of(0.875 * pair_of(x[state]) + 0.125 * pair_of(before[state]));
  recurrence.rescale(x);
  group_.allow_stop(2 * work_);
}

bool Balance::sweep(const Recurrence& recurrence, double tolerance) {
  // At a lower rate than this, the inverse iteration's linear solves are faster.
  constexpr int rounds_a_check = 4, sweeps_an_iterate = 2;
  constexpr double least_gain = 8;
  // A sweep may overwrite a share before anything has read it, so the starts' difference is fed in.
  std::vector<double> excess(leaving_.size());
  for (const Index state : recurrence.circulating()) {
    if (recurrence.is_leader(state)) excess[state] = leaving_[state] * shares()[state].high;
  }
  sweep_both_ways(recurrence, excess);
  Norms norms = measure();
  for (double earlier = infinity; sum_of(norms.residual) < earlier / 2;) {
    if (is_done(norms, tolerance)) return true;
    earlier = sum_of(norms.residual);
    sweep_both_ways(recurrence);
    norms = measure();
  }
  Extrapolation extrapolation(group_.comm(), recurrence.circulating());
  double earlier = infinity;
  for (int round = 0; !is_done(norms, tolerance); ++round) {
    const double now = sum_of(norms.residual);
    if (round % rounds_a_check == 0 && !(now < std::exchange(earlier, now) / least_gain))
      return false;
    for (std::size_t k = 0; k < Extrapolation::iterates; ++k) {
      for (int sweep = 0; sweep < sweeps_an_iterate; ++sweep) sweep_both_ways(recurrence);
      extrapolation.record(shares());
    }
    if (is_done(measure(), tolerance)) return true;
    extrapolation.apply(shares());
    sweep_both_ways(recurrence);
    norms = measure();
  }
  return true;
}

bool Balance::iterate_inversely(const Recurrence& recurrence, double tolerance,
                                const linear::Thresholds& thresholds) {
  // The leak is a share of each state's outflow, and falls by `leak_factor` a step. At the least,
  // the rounding of the transposed matrix is still a millionth of it.
  constexpr double first_leak = 1e-4, leak_factor = 1e-2, least_leak = 1e-10;
  constexpr double nearly_balanced = 1e-12;
  constexpr int most_steps = 40, most_stalls = 3;
  const TwoShares x = shares();
  const double states = group_.sum(static_cast<double>(x.size()));
  linear::Solver solver(group_, thresholds);
  Scratch<double> change(x.size());
  double leak = first_leak;
  Norms norms = measure();
  for (int step = 0, stalls = 0; !is_done(norms, tolerance); ++step) {
    const bool is_near = norms.residual[0] <= nearly_balanced * norms.flow[0];
    if (step == most_steps || stalls == most_stalls) return is_near;
    if (!std::isfinite(sum_of(norms.residual))) return false;
    linear::System system = inflows_;
    for (Index state = 0; state < system.rows(); ++state)  // the other states have no flow
      system.leak[state] += recurrence.circulates(state) ? leak * leaving_[state] : 1;
    solver.set_system(std::move(system));
    bool is_solved = true;
    for (int side = 0; side < (tolerance < infinity ? 2 : 1); ++side) {
      if (norms.is_balanced(side)) continue;
      const double width =
          std::max(solve_reduction * norms.residual[side], epsilon * norms.flow[side]) / states;
      is_solved &=
          solver.solve(residuals_[side], change, {.tolerance = width}).width <= 1e3 * width;
      for (std::size_t state = 0; state < x.size(); ++state)
        side_of(x[state], side) += change[state];
    }
    recurrence.rescale(x);
    sweep_both_ways(recurrence);  // smooths the solver's rounding
    const double earlier = sum_of(std::exchange(norms, measure()).residual);
    const bool lowers_leak = is_solved && leak > least_leak;
    stalls = lowers_leak || sum_of(norms.residual) < 0.8 * earlier ? 0 : stalls + 1;
    if (lowers_leak) leak = std::max(leak * leak_factor, least_leak);
  }
  return true;
}

// Mass that the visits do not account for ends somewhere, so the residual bounds the error.
double Balance::count_visits(std::span<const double> start, const linear::Thresholds& thresholds) {
  const TwoShares x = shares();
  const double states = group_.sum(static_cast<double>(x.size()));
  linear::Solver solver(group_, thresholds);
  solver.set_system(inflows_);
  Scratch<double> change(x.size());
  Norms norms = measure(start);
  for (double earlier = infinity; !norms.is_balanced(0) && norms.residual[0] < earlier / 2;) {
    earlier = norms.residual[0];
    solver.solve(residuals_[0], change, {.tolerance = solve_reduction * earlier / states});
    for (std::size_t state = 0; state < x.size(); ++state) x[state].low += change[state];
    norms = measure(start);
  }
  return norms.residual[0] + 8 * epsilon * norms.flow[0];
}

// It counts the arrivals from other states, so that a long stay in one costs no digits.
ExpectedVisits expected_visits(Group& group, linear::System chain, std::span<const double> start,
                               const linear::Thresholds& thresholds) {
  std::vector<double> leaving(chain.rows());
  for (Index state = 0; state < chain.rows(); ++state) {
    const bool is_end = chain.entries_of(state).size() == 0;
    leaving[state] = is_end ? 1 : chain.weight_of(state);
    chain.leak[state] = is_end ? 1 : 0;
    for (const Index k : chain.entries_of(state)) chain.weight[k] /= leaving[state];
  }
  Balance arrivals(group, chain);
  ExpectedVisits found{.error = arrivals.count_visits(start, thresholds)};
  for (Index state = 0; state < chain.rows(); ++state)
    found.visits.push_back(arrivals.shares()[state].low / leaving[state]);
  return found;
}

}  // namespace dist::markov
