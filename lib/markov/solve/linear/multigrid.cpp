#include "markov/solve/linear/multigrid.hpp"

#include "markov/solve/linear/aggregation.hpp"
#include "markov/solve/linear/direct.hpp"
#include "parallel/collective/scan.hpp"

namespace dist::linear {
namespace {

// A coarse level may cost this share of the one above, in all its visits.
constexpr double work_decay = 0.8;
// A correction that is constant on each aggregate falls short of a smooth error, by up to a half.
// Any factor below 2 is safe (Braess, 1995).
constexpr double over_correction = 1.3;
// Coarsening is slow if it keeps more than the first share of the rows, and has stalled at the
// second. It is slow where most clusters are single rows already, and a few large ones are not.
constexpr double slow_share = 0.8, stalled_share = 0.98;

std::unique_ptr<Preconditioner> weighted_cycle(Group& group, System system,
                                               const Thresholds& thresholds, double cycle_work,
                                               Coarsening how);

class Multigrid final : public Preconditioner {
 public:
  // `cycle_work` is the rows and entries that one visit may read, over all ranks.
  Multigrid(Group& group, System system, const Thresholds& thresholds, double cycle_work,
            Coarsening how)
      : system_(std::move(system)),
        layout_(group, system_.rows(), system_.column),
        x_(layout_.slots().count) {
    layout_.to_slots(system_.column);
    split_rows();
    aggregates_ = aggregate(system_, layout_.slots(), how == Coarsening::for_clusters);
    coarse_b_.resize(aggregates_.count + 1);
    correction_.assign(aggregates_.count + 1, 0);
    const auto [rows, coarse_rows] = group.sum(system_.rows(), aggregates_.count);
    group.allow_stop(static_cast<std::int64_t>(rows) / group.comm().size());
    if (coarse_rows == 0) return;

    System coarse = coarsen(system_, aggregates_, layout_);
    const double size = group.sum(coarse.entries()) + coarse_rows;
    const bool is_slow = coarse_rows > slow_share * rows;
    const bool has_stalled = is_slow && (coarse_rows > stalled_share * rows || size > cycle_work);
    const auto limit = is_slow ? thresholds.most_factored_level : thresholds.coarsest_size;
    if (size <= static_cast<double>(limit)) {
      auto direct = std::make_unique<Direct>(group, thresholds);
      if (direct->factor(coarse, thresholds.dissection_work)) coarse_ = std::move(direct);
    }
    if (coarse_ || has_stalled) return;
    cycle_work *= work_decay;
    visits_twice_ = 2 * size <= cycle_work;
    if (visits_twice_) cycle_work /= 2;
    if (how == Coarsening::for_clusters) {
      coarse_ = weighted_cycle(group, std::move(coarse), thresholds, cycle_work, how);
    } else {
      coarse_ = std::make_unique<Multigrid>(group, std::move(coarse), thresholds, cycle_work, how);
    }
  }

  void apply(std::span<const double> b, std::span<double> z, std::span<double> image) override {
    const Index rows = system_.rows();
    const Index *first = system_.first_entry.data(), *first_later = first_later_.data();
    const Index *column = system_.column.data(), *aggregate = aggregates_.of_row.data();
    const double *weight = system_.weight.data(), *inverse = inverse_diagonal_.data();
    const double* x = x_.data();
    double* own = x_.data() + layout_.slots().first_own;
    const auto product = [=](Index begin, Index end, double sum) {
      for (Index k = begin; k < end; ++k) sum += weight[k] * x[column[k]];
      return sum;
    };

    // From x = 0, the sweep reads only earlier rows, and its residual only the others.
    for (Index i = 0; i < rows; ++i) own[i] = product(first[i], first_later[i], b[i]) * inverse[i];
    layout_.share(x_);
    if (coarse_) {
      std::ranges::fill(coarse_b_, 0.0);
      for (Index i = 0; i < rows; ++i) {
        coarse_b_[aggregate[i]] += product(first_later[i], first[i + 1], 0);
      }
      solve_coarse_system();
      for (Index i = 0; i < rows; ++i) own[i] += correction_[aggregate[i]];
      layout_.share(x_);
    }
    for (Index i = rows - 1; i >= 0; --i)
      own[i] = product(first[i], first[i + 1], b[i]) * inverse[i];
    layout_.share(x_);

    for (Index i = 0; i < rows; ++i) {
      z[i] = own[i];
      image[i] = system_.product(i, own[i], x);
    }
  }
  bool is_exact() const override { return false; }

 private:
  // Drops the entries on the diagonal, and puts each row's entries in earlier rows first.
  void split_rows() {
    const Index first_own = layout_.slots().first_own;
    first_later_.resize(system_.rows());
    inverse_diagonal_.resize(system_.rows());
    Index read = 0, kept = 0;
    for (Index row = 0; row < system_.rows(); ++row) {
      Index later = kept;
      double diagonal = system_.leak[row];
      for (; read < system_.first_entry[row + 1]; ++read) {
        const Index column = system_.column[read];
        const double weight = system_.weight[read];
        if (column == first_own + row) continue;
        diagonal += weight;
        const bool earlier = first_own <= column && column < first_own + row;
        const Index place = earlier ? later++ : kept;
        system_.column[kept] = system_.column[place];
        system_.weight[kept++] = system_.weight[place];
        system_.column[place] = column;
        system_.weight[place] = weight;
      }
      system_.first_entry[row + 1] = kept;
      first_later_[row] = later;
      inverse_diagonal_[row] = 1 / diagonal;
    }
    system_.column.resize(kept);
    system_.weight.resize(kept);
  }

  void solve_coarse_system() {
    const auto b = std::span{coarse_b_}.first(aggregates_.count);
    const auto x = std::span{correction_}.first(aggregates_.count);
    coarse_image_.resize(b.size());
    coarse_->apply(b, x, coarse_image_);
    if (!visits_twice_) return;
    for (std::size_t i = 0; i < b.size(); ++i) b[i] -= over_correction * coarse_image_[i];
    second_.resize(b.size());
    coarse_->apply(b, second_, coarse_image_);
    for (std::size_t i = 0; i < b.size(); ++i) x[i] = over_correction * (x[i] + second_[i]);
  }

  System system_;  // its columns are slots
  Layout layout_;
  Scratch<Index> first_later_;  // for each row: its first entry that is not in an earlier row
  Scratch<double> inverse_diagonal_;
  Scratch<double> x_;  // by slot

  Aggregates aggregates_;
  std::unique_ptr<Preconditioner> coarse_;  // null if smoothing is all there is
  bool visits_twice_ = false;
  Scratch<double> coarse_b_, correction_, second_, coarse_image_;
};

// How often the chain is in each of this rank's states, relative to their neighbours: a few damped
// steps of the distribution from a uniform one.
Scratch<double> local_occupation(const System& system, Index first) {
  constexpr int steps = 8;
  constexpr double damping = 0.8, least = 0.02;
  const auto rows = static_cast<std::uint32_t>(system.rows());
  const auto for_each_local = [&](Index row, const auto& use) {
    for (const Index k : system.entries_of(row)) {
      const auto to = static_cast<std::uint32_t>(system.column[k] - first);
      if (to < rows) use(to, system.weight[k]);
    }
  };
  Scratch<double> occupation(rows, 1.0), leaving(rows, 0.0), arriving(rows, 0.0);
  // A transposed chain, which has negative leaks, is in balance as it is.
  if (std::ranges::any_of(system.leak, [](double leak) { return leak < 0; })) return occupation;
  for (Index row = 0; row < system.rows(); ++row) {
    for_each_local(row, [&](std::uint32_t, double weight) { leaving[row] += weight; });
  }
  for (int step = 0; step < steps; ++step) {
    for (Index row = 0; row < system.rows(); ++row) {
      for_each_local(row, [&, mass = occupation[row]](std::uint32_t to, double weight) {
        arriving[to] += mass * weight;
      });
    }
    for (Index row = 0; row < system.rows(); ++row) {
      const double balanced = std::exchange(arriving[row], 0) / leaving[row];
      if (leaving[row] > 0) occupation[row] += damping * (balanced - occupation[row]);
      occupation[row] = std::clamp(occupation[row], least, 1 / least);
    }
  }
  return occupation;
}

// Multigrid on rows that are weighted by their occupation. An aggregate's residual and rates are
// then those that the chain sees (Horton and Leutenegger, 1994), and not a plain mean over its
// states.
class Weighted final : public Preconditioner {
 public:
  Weighted(Group& group, System system, const Thresholds& thresholds, double cycle_work,
           Coarsening how)
      : weights_(local_occupation(system, exscan(group.comm(), system.rows(), Sum{}, 0))),
        b_(system.rows()) {
    for (Index row = 0; row < system.rows(); ++row) {
      system.leak[row] *= weights_[row];
      for (const Index k : system.entries_of(row)) system.weight[k] *= weights_[row];
    }
    cycle_.emplace(group, std::move(system), thresholds, cycle_work, how);
  }

  void apply(std::span<const double> b, std::span<double> z, std::span<double> image) override {
    for (std::size_t i = 0; i < b.size(); ++i) b_[i] = b[i] * weights_[i];
    cycle_->apply(b_, z, image);
    for (std::size_t i = 0; i < b.size(); ++i) image[i] /= weights_[i];
  }
  bool is_exact() const override { return false; }

 private:
  Scratch<double> weights_, b_;
  std::optional<Multigrid> cycle_;
};

std::unique_ptr<Preconditioner> weighted_cycle(Group& group, System system,
                                               const Thresholds& thresholds, double cycle_work,
                                               Coarsening how) {
  return std::make_unique<Weighted>(group, std::move(system), thresholds, cycle_work, how);
}

}  // namespace

std::unique_ptr<Preconditioner> make_multigrid(Group& group, System system,
                                               const Thresholds& thresholds, Coarsening how) {
  const double size = group.sum(static_cast<double>(system.rows()) + system.entries());
  return weighted_cycle(group, std::move(system), thresholds, size, how);
}

}  // namespace dist::linear
