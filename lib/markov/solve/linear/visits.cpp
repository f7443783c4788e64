#include "markov/solve/linear/visits.hpp"

#include "markov/graph/downwind_order.hpp"
#include "markov/solve/linear/fill_order.hpp"
#include "parallel/collective/all_to_all.hpp"
#include "parallel/layout/blocks.hpp"

namespace dist::linear {

bool Visits::factor_at_root(const std::function<bool(const System&)>& factor) {
  Comm& comm = group_.comm();
  fronts_.reset();
  if (comm.size() == 1) return factor(chain_);
  if (!fits_first_rank(group_, chain_)) return false;
  const System whole = gathered_at_root(comm, chain_);
  return group_.any(group_.separately([&] { return comm.rank() == 0 && factor(whole); }));
}

bool Visits::eliminate(const System& whole, Scratch<Index> order, double work_an_entry) {
  RowElimination rows;
  if (!rows.factor(reordered(group_.alone(), whole, order), whole.rows(), whole.rows(),
                   work_an_entry))
    return false;
  rows_ = std::move(rows);
  order_ = std::move(order);
  return true;
}

bool Visits::eliminate_downwind(double work_an_entry) {
  return factor_at_root([&](const System& whole) {
    return eliminate(whole,
                     markov::downwind_order({0, whole.first_entry, whole.column, whole.weight}),
                     work_an_entry);
  });
}

bool Visits::eliminate_in_fill_order(double work_an_entry) {
  return factor_at_root(
      [&](const System& whole) { return eliminate(whole, fill_order(whole), work_an_entry); });
}

bool Visits::dissect(double work_a_row) {
  return factor_at_root([&](const System& whole) {
    Group& alone = group_.alone();
    const FactorBudget budget = budget_for(alone, whole, work_a_row, thresholds_);
    if (spreads_too_fast(alone.comm(), whole, budget)) return false;
    auto tree = plan_fronts(alone, {whole.first_entry, whole.column}, whole.rows(), budget);
    if (!tree) return false;
    fronts_ = make_multifrontal<double>(alone, std::move(*tree));
    if (!fronts_->factor(whole)) return false;
    fronts_->transpose();
    return true;
  });
}

void Visits::solve(std::span<double> x) {
  if (fronts_) {
    fronts_->forward(x, {});
    fronts_->backward({}, x);
    return;
  }
  Scratch<double> ordered(x.size());
  for (std::size_t at = 0; at < x.size(); ++at) ordered[at] = x[order_[at]];
  rows_.solve_transposed(ordered);
  for (std::size_t at = 0; at < x.size(); ++at) x[order_[at]] = ordered[at];
}

std::vector<double> Visits::shares_from(const std::vector<double>& start) {
  constexpr double least_share = 1e-250;  // below which it is only the leak times a state's visits
  Comm& comm = group_.comm();
  const Blocks blocks(comm, chain_.rows());
  std::vector<double> all = gather_joined(comm, start);
  std::vector<std::vector<double>> parts(comm.size());
  if (comm.rank() == 0) {
    solve(all);
    for (double& share : all) share = share * leak < least_share ? 0 : share * leak;
    for (int rank = 0; rank < comm.size(); ++rank)
      parts[rank].assign(all.begin() + blocks.of(rank).begin, all.begin() + blocks.of(rank).end);
  }
  return deliver(comm, std::move(parts));
}

}  // namespace dist::linear
