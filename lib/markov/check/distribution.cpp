// With L = I - P, the row vector leak * start * (L + leak * I)^-1 is where the chain is when it is
// stopped at that rate. As the leak goes to 0, this tends to the long-run distribution for every
// chain and start, so nothing needs to know the recurrent classes or their periods.

#include "markov/check/distribution.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "markov/check/q_values.hpp"
#include "markov/graph/downwind_order.hpp"
#include "markov/solve/linear/elimination.hpp"
#include "markov/solve/linear/solver.hpp"
#include "parallel/collective/agree.hpp"
#include "parallel/comm/threads.hpp"

namespace dist::analysis {
namespace {

// Elimination makes no subtraction, so it is accurate even with a leak as small as this.
constexpr double vanishing_leak = 1e-280;
constexpr double least_share = 1e-250;  // below which it is only the leak times a state's visits
// It gets this many operations an entry, or in all if that is more.
constexpr double elimination_work = 100, least_elimination_work = 3e8;
// Several ranks each repeat it on the whole chain, up to this many states and entries.
constexpr double most_replicated_size = 5e6;

// A residual this small, beside the flow between states, is rounding.
constexpr double balanced = 8 * epsilon;
// The power method goes on while every `power_round` steps halve the residual.
constexpr int power_round = 10;
// Inverse iteration then lowers its leak by `leak_factor` a step. At the least leak, the rounding
// of the transposed matrix is still a millionth of it.
constexpr double first_leak = 1e-4, leak_factor = 1e-2, least_leak = 1e-10;
constexpr double settled_change = 1e-9;
constexpr int most_inverse_steps = 40;

class Balance {
 public:
  Balance(graph::Group& group, linear::System chain, std::vector<double> start)
      : group_(group), chain_(std::move(chain)), x_(std::move(start)) {}

  bool eliminate(Range block) {
    Comm& comm = group_.comm();
    const double size = group_.sum(chain_.rows() + static_cast<double>(chain_.entries()));
    if (comm.size() > 1 && size > most_replicated_size) return false;
    const linear::System whole = linear::gathered(comm, chain_);
    const std::vector<double> start = allgather_joined(comm, x_);
    const Scratch<Index> order =
        graph::downwind_order({0, whole.first_entry, whole.column, whole.weight});
    Comm solo = solo_comm();
    graph::Group alone(solo);
    Scratch<double> visits(order.size());
    for (std::size_t at = 0; at < order.size(); ++at) visits[at] = start[order[at]];
    if (!linear::try_transposed_solve(linear::reordered(alone, whole, order), visits,
                                      std::max(elimination_work, least_elimination_work / size))) {
      return false;
    }
    for (std::size_t at = 0; at < order.size(); ++at) {
      const double share = visits[at] * vanishing_leak;
      if (block.contains(order[at])) x_[order[at] - block.begin] = share < least_share ? 0 : share;
    }
    return true;
  }

  // Prepares the steps below, which read each state's predecessors.
  void transpose() {
    inflows_ = linear::transposed(group_.comm(), chain_);
    exchange_.emplace(group_, inflows_.rows(), inflows_.column);
    slots_ = inflows_.column;
    exchange_->halo().to_slots(slots_);
    shared_.resize(exchange_->halo().slots().count);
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
    std::ranges::copy(x_, shared_.begin() + exchange_->halo().slots().first_own);
    exchange_->share(shared_);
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
    double earlier = mdp::infinity;
    for (int step = 0; !measure(); ++step) {
      if (step % power_round == 0 && !(norm_ < std::exchange(earlier, norm_) / 2)) return false;
      if (norm_ < vanishing_leak) return true;
      for (std::size_t i = 0; i < x_.size(); ++i) x_[i] += damping / fastest_ * residual_[i];
    }
    return true;
  }

  bool run_inverse_iteration(const linear::Thresholds& thresholds) {
    const double states = group_.sum(static_cast<double>(x_.size()));
    linear::Solver solver(group_, thresholds);
    Scratch<double> change(x_.size());
    double leak = first_leak;
    for (int step = 0; step < most_inverse_steps; ++step) {
      linear::System system = inflows_;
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

  Distribution result(bool has_converged) {
    return {has_converged ? vi::Stop::converged : vi::Stop::precision_limit, std::move(x_), norm_};
  }

 private:
  graph::Group& group_;
  linear::System chain_;
  std::vector<double> x_;

  linear::System inflows_;
  std::optional<graph::Exchange> exchange_;
  Scratch<Index> slots_;
  Scratch<double> shared_, residual_, leaving_;
  double fastest_ = 0;
  double norm_ = 0;
  std::int64_t work_ = 0;
};

linear::System chain_of(Comm& comm, const Subject& subject, const Request& request,
                        const vi::Solution& solution) {
  QValues q_values(comm, subject, request, solution);
  q_values.at_stage(0);
  return q_values.backup().system_of(q_values.choice_probabilities(), 1, vanishing_leak, 0);
}

}  // namespace

Distribution long_run_distribution(Comm& comm, const Subject& subject, const Request& request,
                                   const vi::Solution& solution, const vi::Hooks& hooks) {
  const Range block = subject.model.block();
  std::vector<double> start(block.size(), request.initial ? 0 : 1.0 / subject.model.total_states);
  if (request.initial && block.contains(*request.initial)) {
    start[*request.initial - block.begin] = 1;
  }
  graph::Group group(comm);
  const vi::Thresholds& thresholds = request.options.thresholds;
  group.on_stop_check(
      [&] { return group.any(agree(comm, hooks.poll) == Demand::checkpoint_and_stop); },
      thresholds.poll_period);
  try {
    Balance balance(group, chain_of(comm, subject, request, solution), std::move(start));
    const bool is_exact = thresholds.linear.elimination_work > 0 && balance.eliminate(block);
    balance.transpose();
    if (is_exact) balance.measure();
    return balance.result(is_exact || balance.run_power_method() ||
                          balance.run_inverse_iteration(thresholds.linear));
  } catch (const graph::Interrupted&) {
    return {.stop = vi::Stop::interrupted};
  }
}

}  // namespace dist::analysis
