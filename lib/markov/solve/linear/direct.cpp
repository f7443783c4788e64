#include "markov/solve/linear/direct.hpp"

#include <algorithm>
#include <numeric>

#include "base/machine.hpp"
#include "markov/graph/downwind_order.hpp"
#include "markov/solve/linear/elimination.hpp"

namespace dist::linear {
namespace {

// Rank 0 tells the others that it is still at work after visiting this many states.
constexpr std::int64_t work_between_signs = 1 << 20;

// Collective. All rows at rank 0, and none at the others.
System gathered_at_root(Comm& comm, const System& system) {
  const auto join = [&]<class T>(const Scratch<T>& mine) {
    const auto counts = allgather(comm, static_cast<std::int64_t>(mine.size()));
    Scratch<T> all(comm.rank() == 0 ? std::reduce(counts.begin(), counts.end()) : 0);
    gather(comm, mine, all, counts);
    return all;
  };
  Scratch<Index> lengths(system.rows());
  for (Index row = 0; row < system.rows(); ++row) lengths[row] = system.entries_of(row).size();
  System all{
      .column = join(system.column), .weight = join(system.weight), .leak = join(system.leak)};
  for (const Index length : join(lengths))
    all.first_entry.push_back(all.first_entry.back() + length);
  return all;
}

}  // namespace

Direct::Direct(Group& group, const Thresholds& thresholds, Pattern pattern)
    : group_(group),
      thresholds_(thresholds),
      pattern_(std::move(pattern)),
      solo_(group.comm().size() > 1 ? std::optional{solo_comm()} : std::nullopt),
      alone_(solo_ ? *solo_ : group.comm()) {
  alone_.listen(
      [this] {
        static_cast<void>(broadcast(group_.comm(), -1));
        group_.allow_stop(work_between_signs);
        return Demand::carry_on;
      },
      work_between_signs);
}

// Collective. Rank 0 takes the step, and the others join in its chances to stop.
bool Direct::on_root(const std::function<bool()>& step) {
  Comm& comm = group_.comm();
  if (comm.rank() == 0) return broadcast(comm, static_cast<int>(step())) == 1;
  for (;; group_.allow_stop(work_between_signs)) {
    if (const int result = broadcast(comm, 0); result >= 0) return result == 1;
  }
}

bool Direct::factor(const System& system, double work_a_row) {
  Comm& comm = group_.comm();
  counts_ = allgather(comm, std::int64_t{system.rows()});
  const System gathered = comm.size() > 1 ? gathered_at_root(comm, system) : System{};
  const System& whole = comm.size() > 1 ? gathered : system;
  if (is_dissected_ && on_root([&] { return multifrontal_->factor(whole); })) return true;
  is_exact_ = !is_dissected_ && on_root([&] { return eliminate(whole); });
  if (is_exact_) return true;

  // The pattern saves planning again for each system, unless it is much denser than they are.
  constexpr double most_pattern_growth = 4;
  if (pattern_ && !std::exchange(is_dissected_, false)) {
    System pattern = pattern_();
    const auto [wide, own] = group_.sum(pattern.entries(), system.entries());
    if (wide <= most_pattern_growth * own) {
      if (comm.size() > 1) pattern = gathered_at_root(comm, pattern);
      is_dissected_ = on_root([&] { return dissect(whole, pattern, work_a_row); });
      if (!is_dissected_) pattern_ = nullptr;  // for a second try, with a larger budget
      return is_dissected_;
    }
  }
  return is_dissected_ = on_root([&] { return dissect(whole, whole, work_a_row); });
}

bool Direct::eliminate(const System& whole) {
  elimination_.reset();
  if (whole.rows() <= thresholds_.dense_rows) {
    elimination_ = try_elimination(whole, infinity);
    return true;
  }
  // Factors that were sparse in the last order often are so again.
  const auto attempt = [&] {
    alone_.allow_stop(4 * std::int64_t{whole.rows()});
    elimination_ = try_elimination(reordered(alone_, whole, order_), thresholds_.elimination_work);
    return elimination_ != nullptr;
  };
  if (!order_.empty() && attempt()) return true;
  order_ = markov::downwind_order({0, whole.first_entry, whole.column, whole.weight});
  return attempt();
}

bool Direct::dissect(const System& whole, const System& pattern, double work_a_row) {
  multifrontal_.reset();
  // Large factors must also fit in the memory that is free, with the complements that they keep.
  constexpr std::int64_t bytes_an_entry = 16, large_rows = 100'000;
  std::int64_t entries = thresholds_.most_factor_entries;
  if (whole.rows() > large_rows) entries = std::min(entries, available_memory() / bytes_an_entry);
  std::optional<FrontTree> tree =
      plan_fronts(alone_, pattern, {work_a_row * whole.rows(), entries});
  if (!tree) return false;
  const bool in_float64 = std::ranges::min(whole.leak) < thresholds_.least_float32_leak;
  multifrontal_ = make_multifrontal(alone_, std::move(*tree), in_float64);
  return multifrontal_->factor(whole);
}

void Direct::apply_whole(std::span<const double> b, std::span<double> z, std::span<double> image) {
  if (is_dissected_) return multifrontal_->apply(b, z, image);
  if (order_.empty()) return elimination_->apply(b, z, image);
  const std::size_t rows = order_.size();
  ordered_.resize(2 * rows);
  for (std::size_t at = 0; at < rows; ++at) ordered_[at] = b[order_[at]];
  elimination_->apply(std::span{ordered_}.first(rows), std::span{ordered_}.last(rows), image);
  for (std::size_t at = 0; at < rows; ++at) z[order_[at]] = ordered_[rows + at];
  std::ranges::copy(b, image.begin());
}

void Direct::apply(std::span<const double> b, std::span<double> z, std::span<double> image) {
  Comm& comm = group_.comm();
  if (comm.size() == 1) return apply_whole(b, z, image);
  const std::int64_t rows = comm.rank() == 0 ? std::reduce(counts_.begin(), counts_.end()) : 0;
  whole_.resize(3 * rows);
  const auto part = [&](int i) { return std::span{whole_}.subspan(i * rows, rows); };
  gather(comm, b, part(0), counts_);
  if (comm.rank() != 0) {
    const Stopwatch watch;
    comm.recv(z, 0);
    comm.recv(image, 0);
    group_.traffic().seconds += watch.seconds();
    return;
  }
  apply_whole(part(0), part(1), part(2));
  std::copy_n(part(1).begin(), z.size(), z.begin());
  std::copy_n(part(2).begin(), z.size(), image.begin());
  std::vector<Request> sends;
  for (std::int64_t rank = 1, first = counts_[0]; rank < comm.size(); first += counts_[rank++]) {
    for (const int i : {1, 2}) {
      sends.push_back(
          comm.start_send(part(i).subspan(first, counts_[rank]), static_cast<int>(rank)));
    }
  }
  wait_all(sends);
}

}  // namespace dist::linear
