// With L = I - P, the row vector leak * start * (L + leak * I)^-1 is where the chain is when it is
// stopped at that rate. As the leak goes to 0, this tends to the long-run distribution for every
// chain and start, so nothing needs to know the recurrent classes or their periods.

#include "markov/solve/linear/stationary.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "markov/graph/downwind_order.hpp"
#include "markov/solve/linear/elimination.hpp"
#include "markov/solve/linear/fill_order.hpp"
#include "markov/solve/linear/solver.hpp"

namespace dist::linear {
namespace {

// Elimination makes no subtraction, so it is accurate even with a leak as small as this.
constexpr double vanishing_leak = 1e-280;
constexpr double least_share = 1e-250;  // below which it is only the leak times a state's visits
// It gets this many operations an entry.
constexpr double elimination_work = 100;
// With this many, it can afford to look for an order that fills in less.
constexpr double ordering_work = 1000;

// A residual this small, beside the flow between states, is rounding.
constexpr double balanced = 8 * epsilon;
// The power method goes on while every `power_round` steps halve the residual. At that rate it
// takes about as long as the inverse iteration's many linear solves.
constexpr int power_round = 128;
// Inverse iteration then lowers its leak by `leak_factor` a step. At the least leak, the rounding
// of the transposed matrix is still a millionth of it.
constexpr double first_leak = 1e-4, leak_factor = 1e-2, least_leak = 1e-10;
constexpr double settled_change = 1e-9;
constexpr int most_inverse_steps = 40;

class Balance {
 public:
  Balance(Group& group, System chain, std::vector<double> start)
      : group_(group), chain_(std::move(chain)), x_(std::move(start)) {}

  bool eliminate(Range block, double least_work, const Thresholds& thresholds) {
    Comm& comm = group_.comm();
    const double size = group_.sum(chain_.rows() + static_cast<double>(chain_.entries()));
    if (comm.size() > 1 && size > thresholds.most_replicated_size) return false;
    const System whole = gathered(comm, chain_);
    const std::vector<double> start = allgather_joined(comm, x_);
    const auto solve_in = [&](const Scratch<Index>& order, double work_an_entry) {
      RowElimination factors;
      if (!factors.factor(reordered(group_.alone(), whole, order), whole.rows(), whole.rows(),
                          work_an_entry))
        return false;
      Scratch<double> visits(order.size());
      for (std::size_t at = 0; at < order.size(); ++at) visits[at] = start[order[at]];
      factors.solve_transposed(visits);
      for (std::size_t at = 0; at < order.size(); ++at) {
        const double share = visits[at] * vanishing_leak;
        if (block.contains(order[at]))
          x_[order[at] - block.begin] = share < least_share ? 0 : share;
      }
      return true;
    };
    const Scratch<Index> downwind =
        markov::downwind_order({0, whole.first_entry, whole.column, whole.weight});
    const double work = std::max(elimination_work, least_work / size);
    if (work < ordering_work) return solve_in(downwind, work);
    return solve_in(downwind, thresholds.elimination_work) || solve_in(fill_order(whole), work);
  }

  // Prepares the steps below, which read each state's predecessors.
  void transpose() {
    inflows_ = transposed(group_.comm(), chain_);
    layout_.emplace(group_, inflows_.rows(), inflows_.column);
    slots_ = inflows_.column;
    layout_->to_slots(slots_);
    shared_.resize(layout_->slots().count);
    residual_.resize(x_.size());
    leaving_.assign(x_.size(), 0.0);
    for (Index state = 0; state < chain_.rows(); ++state) {
      for (const Index k : chain_.entries_of(state)) leaving_[state] += chain_.weight[k];
      fastest_ = std::max(fastest_, leaving_[state]);
    }
    fastest_ = group_.max(fastest_);
    work_ = static_cast<std::int64_t>(group_.max(chain_.rows()));
  }

  // Makes x a distribution, and says whether it is in balance.
  bool measure() {
    for (double& share : x_) share = std::max(share, 0.0);
    const double total = group_.sum(std::accumulate(x_.begin(), x_.end(), 0.0));
    for (double& share : x_) share /= total;
    std::ranges::copy(x_, shared_.begin() + layout_->slots().first_own);
    layout_->share(shared_);
    double norm = 0;
    double flow = 0;
    for (Index state = 0; state < inflows_.rows(); ++state) {
      double arriving = 0;
      for (const Index k : inflows_.entries_of(state)) {
        arriving += inflows_.weight[k] * shared_[slots_[k]];
      }
      residual_[state] = arriving - leaving_[state] * x_[state];
      norm += std::abs(residual_[state]);
      flow += arriving;
    }
    const auto [whole_norm, whole_flow] = group_.sum(norm, flow);
    norm_ = whole_norm;
    group_.allow_stop(work_);
    return norm_ <= balanced * whole_flow;
  }

  bool run_power_method() {
    constexpr double damping = 0.8;  // so that a periodic chain converges too
    double earlier = infinity;
    for (int step = 0; !measure(); ++step) {
      if (step % power_round == 0 && !(norm_ < std::exchange(earlier, norm_) / 2)) return false;
      if (norm_ < vanishing_leak) return true;
      for (std::size_t i = 0; i < x_.size(); ++i) x_[i] += damping / fastest_ * residual_[i];
    }
    return true;
  }

  bool run_inverse_iteration(const Thresholds& thresholds) {
    const double states = group_.sum(static_cast<double>(x_.size()));
    Solver solver(group_, thresholds);
    Scratch<double> change(x_.size());
    double leak = first_leak;
    for (int step = 0; step < most_inverse_steps; ++step) {
      System system = inflows_;
      for (double& row_leak : system.leak) row_leak += leak * fastest_;
      solver.set_system(system);
      const double tolerance = 1e-6 * norm_ / states;
      const bool is_solved =
          solver.solve(residual_, change, {.tolerance = tolerance}).width <= 1e3 * tolerance;
      double size = 0;
      for (std::size_t i = 0; i < x_.size(); ++i) {
        x_[i] += change[i];
        size += std::abs(change[i]);
      }
      const bool has_settled = group_.sum(size) <= settled_change && leak <= least_leak;
      if (measure() || (has_settled && is_solved)) return true;
      if (!std::isfinite(norm_)) return false;
      if (is_solved) leak = std::max(leak * leak_factor, least_leak);
    }
    return false;
  }

  Stationary result(bool has_converged) { return {has_converged, std::move(x_), norm_}; }

 private:
  Group& group_;
  System chain_;
  std::vector<double> x_;

  System inflows_;
  std::optional<Layout> layout_;
  Scratch<Index> slots_;
  Scratch<double> shared_, residual_, leaving_;
  double fastest_ = 0;
  double norm_ = 0;
  std::int64_t work_ = 0;
};

}  // namespace

Stationary stationary(const markov::Block& block, std::span<const double> shares,
                      std::vector<double> start, const Thresholds& thresholds, double least_work) {
  Balance balance(block.group(), system_of(block, shares, 1, vanishing_leak, 0), std::move(start));
  const bool is_exact =
      thresholds.elimination_work > 0 && balance.eliminate(block.range(), least_work, thresholds);
  balance.transpose();
  if (is_exact) balance.measure();
  return balance.result(is_exact || balance.run_power_method() ||
                        balance.run_inverse_iteration(thresholds));
}

}  // namespace dist::linear
