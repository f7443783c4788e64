#include "markov/solve/linear/condensation.hpp"

#include <numeric>

#include "base/flush_to_zero.hpp"
#include "markov/graph/downwind_order.hpp"

namespace dist::linear {
namespace {

// A row of a block comes to read the kept rows at both of its ends, which on one rank it would not.
constexpr double work_for_ends = 8;

}  // namespace

bool Condensation::factor(const System& system, double work_per_entry) {
  const bool is_alone = group_.comm().size() == 1;
  layout_.emplace(group_, system.rows(), system.column, ExchangeKind::halo, Numbering::ghosts_last);
  const auto [rows, entries] = group_.sum(system.rows(), system.entries());
  const bool is_small = rows <= static_cast<double>(is_alone ? thresholds_.dense_rows
                                                             : thresholds_.least_shared_rows);
  const auto take_as_given = [&] {
    order_.resize(system.rows());
    std::iota(order_.begin(), order_.end(), 0);
    is_downwind_ = false;
    return eliminate(system, is_alone ? system.rows() : 0, infinity);
  };
  const bool is_sparse = group_.separately(
      [&] { return is_small ? take_as_given() : condense_block(system, work_per_entry); });
  if (is_alone) return is_sparse;

  // A few blocks that fill in may still be within the budget of the whole.
  if (2 * group_.sum(is_sparse ? 0 : system.rows()) > rows) return false;
  group_.separately([&] { return is_sparse || take_as_given(); });
  return factor_rest(work_per_entry * (rows + entries));
}

bool Condensation::condense_block(const System& system, double work_per_entry) {
  const Index rows = system.rows();
  const auto inner = rows - static_cast<Index>(layout_->boundary().size());
  const bool has_ends = inner < rows || layout_->slots().count > rows;
  const auto attempt = [&] {
    if (inner < rows) {
      std::vector<bool> is_read(rows);
      for (const Index row : layout_->boundary()) is_read[row] = true;
      std::ranges::stable_partition(order_, [&](Index row) { return !is_read[row]; });
    }
    return eliminate(system, inner, (has_ends ? work_for_ends : 1) * work_per_entry);
  };
  // Factors that were sparse in the last order often are so again.
  if (std::exchange(is_downwind_, true) && attempt()) return true;
  order_ = markov::downwind_order(
      {static_cast<Index>(layout_->own().begin), system.first_entry, system.column, system.weight});
  if (!has_ends) return attempt();
  // A block that fills in by itself shows that soon. If only its ends make it do so, as in a wide
  // acyclic graph, it is left to rank 0.
  return eliminate(system, rows, work_per_entry, false) &&
         (attempt() || eliminate(system, 0, infinity));
}

bool Condensation::eliminate(const System& system, Index pivots, double work_per_entry,
                             bool has_ghosts) {
  const Index rows = system.rows(), slots = layout_->slots().count;
  group_.alone().allow_stop(4 * std::int64_t{rows});
  Scratch<Index> place(slots);
  for (Index at = 0; at < slots; ++at) place[at < rows ? order_[at] : at] = at;
  const Range own = layout_->own();
  System ordered;
  ordered.reserve(rows, system.entries());
  for (const Index row : order_) {
    double leak = system.leak[row];
    for (const Index k : system.entries_of(row)) {
      if (has_ghosts || own.contains(system.column[k])) {
        ordered.add(system.column[k], system.weight[k]);
      } else {
        leak += system.weight[k];
      }
    }
    ordered.end_row(leak);
  }
  layout_->to_slots(ordered.column);
  for (Index& column : ordered.column) column = place[column];

  // The weight of a far end fades away.
  std::optional<FlushToZero> flush;
  if (group_.comm().size() > 1) flush.emplace();
  pivots_ = pivots;
  block_ = {};
  if (block_.factor(ordered, pivots, slots, work_per_entry)) return true;
  block_ = {};
  return false;
}

// Collective. `work` is in operations.
bool Condensation::factor_rest(double work) {
  Comm& comm = group_.comm();
  System rest = block_.complement();
  if (!fits_first_rank(group_, rest)) return false;
  const auto rows = static_cast<Index>(order_.size());
  kept_ = allgather(comm, std::int64_t{rest.rows()});
  const auto first = static_cast<Index>(std::reduce(kept_.begin(), kept_.begin() + comm.rank()));
  Scratch<Index> number(layout_->slots().count);
  for (const Index at : Indices{pivots_, rows}) number[order_[at]] = first + (at - pivots_);
  layout_->share(number);
  for (Index& column : rest.column) column = number[column < rows ? order_[column] : column];

  rest = gathered_at_root(comm, rest);
  return !group_.any(group_.separately([&] {
    if (comm.rank() != 0) return false;
    if (!rest_ || std::ssize(rest_b_) != rest.rows())
      rest_ = std::make_unique<Condensation>(group_.alone(), thresholds_);
    rest_b_.resize(rest.rows());
    rest_z_.resize(rest.rows());
    return !rest_->factor(rest, work / std::max(1.0, 1.0 * rest.rows() + rest.entries()));
  }));
}

void Condensation::apply(std::span<const double> b, std::span<double> z, std::span<double> image) {
  x_.resize(layout_->slots().count);
  for (std::size_t at = 0; at < order_.size(); ++at) x_[at] = b[order_[at]];
  block_.forward(x_);
  if (group_.comm().size() > 1) solve_rest();
  block_.backward(x_);
  for (std::size_t at = 0; at < order_.size(); ++at) z[order_[at]] = x_[at];
  if (image.data() != b.data()) std::ranges::copy(b, image.begin());
}

// Collective. Puts the solution in the kept rows and the ghosts.
void Condensation::solve_rest() {
  Comm& comm = group_.comm();
  const auto rows = static_cast<Index>(order_.size());
  const std::span kept = std::span{x_}.subspan(pivots_, rows - pivots_);
  gather(comm, kept, rest_b_, kept_);
  if (comm.rank() == 0) {
    rest_->apply(rest_b_, rest_z_, rest_b_);
    std::copy_n(rest_z_.begin(), kept.size(), kept.begin());
    std::vector<Request> sends;
    std::int64_t first = kept_[0];
    for (int rank = 1; rank < comm.size(); first += kept_[rank++])
      sends.push_back(comm.start_send(std::span{rest_z_}.subspan(first, kept_[rank]), rank));
    wait_all(sends);
  } else {
    const Stopwatch watch;
    comm.recv(kept, 0);
    group_.traffic().seconds += watch.seconds();
  }
  by_slot_.resize(x_.size());
  for (const Index at : Indices{pivots_, rows}) by_slot_[order_[at]] = x_[at];
  layout_->share(by_slot_);
  std::copy(by_slot_.begin() + rows, by_slot_.end(), x_.begin() + rows);
}

}  // namespace dist::linear
