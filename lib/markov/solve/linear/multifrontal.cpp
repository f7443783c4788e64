#include "markov/solve/linear/multifrontal.hpp"

#include <algorithm>
#include <bit>
#include <numeric>
#include <unordered_map>

#include "base/flush_to_zero.hpp"
#include "markov/solve/linear/row_scatter.hpp"

namespace dist::linear {
namespace {

template <class Real>
class Factors final : public Subtree<Real> {
 public:
  Factors(Group& alone, FrontTree tree)
      : alone_(alone),
        tree_(std::move(tree)),
        lower_(tree_.factor_entries + FrontShape::panel),
        upper_(lower_.size()),
        inverse_pivots_(tree_.order.size()),
        leak_(tree_.order.size(), 0.0),
        local_(tree_.order.size(), Place{}),
        x_(tree_.order.size()) {
    std::int64_t widest = 0;
    for (const Front& front : tree_.fronts) widest = std::max(widest, front.shape().stride());
    panel_.resize(FrontShape::panel * (widest + FrontShape::panel));
    front_x_.resize(widest + FrontShape::panel);
    std::fill_n(lower_.rbegin(), FrontShape::panel, Real{0});
    std::fill_n(upper_.rbegin(), FrontShape::panel, Real{0});
  }

  bool factor(const System& system) override {
    [[maybe_unused]] const FlushToZero flush;
    const std::vector<bool> is_due = take_system(system);
    is_factored_ = false;
    waiting_.clear();
    for (Index f = 0; f < std::ssize(tree_.fronts); ++f) {
      const Front& front = tree_.fronts[f];
      if (!is_due[f]) {
        if (front.parent >= 0 && is_due[front.parent]) waiting_.push_back({f});
        continue;
      }
      Dense dense = take_dense(f);
      if (!assemble(f, dense.weights.data())) return false;
      eliminate(front, dense.weights.data());
      if (keeps_complement(front)) keep_complement(dense);
      if (front.parent < 0 && front.boundary_size > 0) std::swap(dense, last_);
      (front.parent >= 0 ? waiting_ : spare_).push_back(std::move(dense));
    }
    return is_factored_ = true;
  }

  const Real* complement_row(Index kept) const override {
    const FrontShape shape = tree_.fronts.back().shape();
    return last_.weights.data() + (shape.pivots + kept) * shape.stride() + shape.pivots;
  }

  void forward(std::span<const double> b, std::span<double> kept) override {
    [[maybe_unused]] const FlushToZero flush;
    for (std::size_t at = 0; at < b.size(); ++at) x_[at] = b[tree_.order[at]];
    std::ranges::fill(std::span{x_}.last(kept.size()), 0.0);
    for (const Front& front : tree_.fronts) {
      solve_front(front, kernels_.forward, lower_);
      const double* solved = front_x_.data() + front.pivots;
      for (const Index at : tree_.boundary_of(front)) x_[at] = *solved++;
    }
    std::ranges::copy(std::span{x_}.last(kept.size()), kept.begin());
  }

  void backward(std::span<const double> kept, std::span<double> z) override {
    [[maybe_unused]] const FlushToZero flush;
    std::ranges::copy(kept, std::span{x_}.last(kept.size()).begin());
    for (std::size_t f = tree_.fronts.size(); f-- > 0;) {
      solve_front(tree_.fronts[f], kernels_.backward, upper_);
    }
    for (std::size_t at = 0; at < z.size(); ++at) z[tree_.order[at]] = x_[at];
  }

  void transpose() override { lower_.swap(upper_); }

  // If no rows are kept.
  void apply(std::span<const double> b, std::span<double> z, std::span<double> image) override {
    [[maybe_unused]] const FlushToZero flush;
    const std::size_t rows = x_.size();
    forward(b, {});
    backward({}, {});
    for (std::size_t at = 0; at < rows; ++at) z[at] = leak_[at] * x_[at];
    for (const Entry& entry : entries_)
      z[entry.row] += entry.weight * (x_[entry.row] - x_[entry.column]);
    for (std::size_t at = 0; at < rows; ++at) image[tree_.order[at]] = z[at];
    for (std::size_t at = 0; at < rows; ++at) z[tree_.order[at]] = x_[at];
  }

 private:
  using Front = FrontTree::Front;
  struct Entry {
    Index row, column;  // positions
    double weight;
    bool operator==(const Entry&) const = default;
  };
  struct Place {
    Index front = -1;
    Index index = 0;  // within it
  };
  struct Dense {
    Index front = 0;
    Scratch<Real> weights;  // empty if the kept complement stands for it
  };

  // A few levels of the tree keep their Schur complements: those where a subtree's size passes 256,
  // 2048, and so on. Late in policy iteration few rows change, and most subtrees are then skipped.
  bool keeps_complement(const Front& front) const {
    const auto level = [](std::uint32_t rows) { return (std::bit_width(rows / 256) + 2) / 3; };
    return front.parent >= 0 && level(front.subtree_rows) > 0 &&
           level(front.subtree_rows) != level(tree_.fronts[front.parent].subtree_rows);
  }

  void keep_complement(const Dense& dense) {
    const FrontShape shape = tree_.fronts[dense.front].shape();
    std::vector<Real>& kept = complements_[dense.front];
    kept.clear();
    kept.reserve((shape.size - shape.pivots) * (shape.size - shape.pivots + 1));
    for (std::int64_t i = shape.pivots; i < shape.size; ++i) {
      const Real* row = dense.weights.data() + i * shape.stride();
      kept.insert(kept.end(), row + shape.pivots, row + shape.size + 1);
    }
  }

  // Returns which fronts have to be eliminated again.
  std::vector<bool> take_system(const System& system) {
    const Scratch<Index> old_first = std::move(first_entry_);
    const Scratch<Entry> old_entries = std::move(entries_);
    sort_entries_by_front(system);
    std::vector<bool> is_due(tree_.fronts.size(), !is_factored_);
    for (Index row = 0; row < system.rows(); ++row) {
      const Index at = tree_.position[row];
      if (std::exchange(leak_[at], system.leak[row]) != system.leak[row])
        is_due[tree_.front_at[at]] = true;
    }
    for (std::size_t f = 0; f < is_due.size(); ++f) {
      is_due[f] =
          is_due[f] ||
          !std::equal(entries_.data() + first_entry_[f], entries_.data() + first_entry_[f + 1],
                      old_entries.data() + old_first[f], old_entries.data() + old_first[f + 1]);
      if (is_due[f] && tree_.fronts[f].parent >= 0) is_due[tree_.fronts[f].parent] = true;
    }
    for (std::size_t f = is_due.size(); f-- > 0;) {
      const Front& front = tree_.fronts[f];
      if (front.parent >= 0 && is_due[front.parent] && !keeps_complement(front)) is_due[f] = true;
    }
    return is_due;
  }

  // An entry enters the front that eliminates the earlier of its row and its column.
  void sort_entries_by_front(const System& system) {
    const auto for_each_entry = [&](const auto& use) {
      for (Index row = 0; row < system.rows(); ++row) {
        for (const Index k : system.entries_of(row)) {
          const Entry entry{tree_.position[row], tree_.position[system.column[k]],
                            system.weight[k]};
          use(tree_.front_at[std::min(entry.row, entry.column)], entry);
        }
      }
    };
    first_entry_.assign(tree_.fronts.size() + 2, 0);
    for_each_entry([&](Index f, const Entry&) { ++first_entry_[f + 2]; });
    std::partial_sum(first_entry_.begin(), first_entry_.end(), first_entry_.begin());
    entries_.resize(system.entries());
    for_each_entry([&](Index f, const Entry& entry) { entries_[first_entry_[f + 1]++] = entry; });
  }

  // The last one that was given up is still in the cache.
  Dense take_dense(Index f) {
    Dense dense{f};
    if (!spare_.empty()) {
      dense.weights = std::move(spare_.back().weights);
      spare_.pop_back();
    }
    const FrontShape shape = tree_.fronts[f].shape();
    dense.weights.assign(shape.size * shape.stride(), Real{0});
    return dense;
  }

  bool assemble(Index f, Real* dense) {
    const Front& front = tree_.fronts[f];
    const std::int64_t size = front.shape().size, stride = front.shape().stride();
    Index count = 0;
    for (; count < front.pivots; ++count) {
      local_[front.first + count] = {f, count};
      dense[count * stride + size] = static_cast<Real>(leak_[front.first + count]);
    }
    for (const Index at : tree_.boundary_of(front)) local_[at] = {f, count++};
    for (const Index k : Indices{first_entry_[f], first_entry_[f + 1]}) {
      const Place row = local_[entries_[k].row], column = local_[entries_[k].column];
      if (row.front != f || column.front != f) return false;
      dense[row.index * stride + column.index] += static_cast<Real>(entries_[k].weight);
    }

    for (Index c = 0; c < front.children; ++c, waiting_.pop_back()) {
      const Front& child = tree_.fronts[waiting_.back().front];
      scatter_.places.clear();
      for (const Index at : tree_.boundary_of(child)) scatter_.places.push_back(local_[at].index);
      scatter_.end_with(static_cast<Index>(size));
      if (waiting_.back().weights.empty()) {
        add_complement(complements_[waiting_.back().front].data(), child.boundary_size + 1, dense,
                       stride);
        continue;
      }
      const std::int64_t child_stride = child.shape().stride();
      add_complement(waiting_.back().weights.data() + child.pivots * (child_stride + 1),
                     child_stride, dense, stride);
      spare_.push_back(std::move(waiting_.back()));
    }
    return true;
  }

  // Adds what a child has left to the rows and columns of its parent.
  void add_complement(const Real* from, std::int64_t from_stride, Real* dense,
                      std::int64_t stride) {
    for (std::int64_t i = 0; i + 1 < std::ssize(scatter_.places); ++i)
      scatter_.add(from + i * from_stride, dense + scatter_.places[i] * stride);
  }

  void eliminate(const Front& front, Real* dense) {
    const FrontShape shape = front.shape();
    const std::int64_t stride = shape.stride();
    for (std::int64_t first = 0; first < shape.pivots; first += FrontShape::panel) {
      const std::int64_t later = std::min(first + FrontShape::panel, shape.pivots);
      kernels_.factor_panel(shape, first, dense + first * stride, panel_.data(),
                            &inverse_pivots_[front.first]);
      kernels_.update_rows(shape, first, dense + later * stride, shape.size - later, panel_.data());
      alone_.allow_stop(shape.visits_a_panel());
    }
    Real* lower = lower_.data() + front.first_factor_entry;
    Real* upper = upper_.data() + front.first_factor_entry;
    for (std::int64_t k = 0; k < shape.pivots; ++k) {
      upper = std::copy(dense + k * stride + k + 1, dense + k * stride + shape.size, upper);
      for (std::int64_t i = k + 1; i < shape.size; ++i) *lower++ = dense[i * stride + k];
    }
  }

  template <class Kernel>
  void solve_front(const Front& front, Kernel kernel, const Buffer<Real>& factor) {
    double* end = std::copy_n(&x_[front.first], front.pivots, front_x_.data());
    for (const Index at : tree_.boundary_of(front)) *end++ = x_[at];
    std::fill_n(end, FrontShape::panel, 0.0);
    kernel(front.shape(), &factor[front.first_factor_entry], &inverse_pivots_[front.first],
           front_x_.data());
    std::copy_n(front_x_.data(), front.pivots, &x_[front.first]);
  }

  Group& alone_;
  FrontTree tree_;
  const FrontKernels<Real>& kernels_ = front_kernels<Real>();
  Buffer<Real> lower_, upper_;
  Scratch<double> inverse_pivots_;
  std::unordered_map<Index, std::vector<Real>> complements_;  // by front
  bool is_factored_ = false;

  Scratch<Index> first_entry_;  // for each front
  Scratch<Entry> entries_;
  Scratch<double> leak_;

  Scratch<Place> local_;  // of each position, in the last front that had it
  std::vector<Dense> waiting_, spare_;
  Dense last_;  // the last front, if rows are kept
  RowScatter scatter_;
  Scratch<Real> panel_;
  Scratch<double> x_, front_x_;
};

}  // namespace

template <class Real>
std::unique_ptr<Subtree<Real>> make_multifrontal(Group& alone, FrontTree tree) {
  return std::make_unique<Factors<Real>>(alone, std::move(tree));
}

template std::unique_ptr<Subtree<float>> make_multifrontal(Group&, FrontTree);
template std::unique_ptr<Subtree<double>> make_multifrontal(Group&, FrontTree);

}  // namespace dist::linear
