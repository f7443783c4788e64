#pragma once

#include <algorithm>
#include <cstring>
#include <span>
#include <utility>
#include <vector>

#include "mdp/model.hpp"

namespace dist::mdp {

// Four numbers side by side. Filling them by scalar loads was measured faster than the gather
// instructions of wider vectors, and it needs nothing that a processor could lack.
template <class Real>
struct Quad {
  using Half [[gnu::vector_size(16)]] = Real;
  static constexpr int halves = 4 * sizeof(Real) / sizeof(Half);
  Half part[halves];

  static Quad all(Real x) { return of(x, x, x, x); }
  static Quad of(Real a, Real b, Real c, Real d) {
    if constexpr (halves == 1) {
      return {{Half{a, b, c, d}}};
    } else {
      return {{Half{a, b}, Half{c, d}}};
    }
  }
  static Quad load(const Real* from) {
    Quad quad;
    std::memcpy(&quad, from, sizeof(Quad));
    return quad;
  }
  void store(Real* to) const { std::memcpy(to, this, sizeof(Quad)); }

  template <class Op>
  static Quad each(Quad a, Quad b, Op op) {
    a.part[0] = op(a.part[0], b.part[0]);
    if constexpr (halves == 2) a.part[1] = op(a.part[1], b.part[1]);
    return a;
  }
  friend Quad operator+(Quad a, Quad b) {
    return each(a, b, [](Half x, Half y) { return x + y; });
  }
  friend Quad operator-(Quad a, Quad b) {
    return each(a, b, [](Half x, Half y) { return x - y; });
  }
  friend Quad operator*(Quad a, Quad b) {
    return each(a, b, [](Half x, Half y) { return x * y; });
  }
  friend Quad operator/(Quad a, Quad b) {
    return each(a, b, [](Half x, Half y) { return x / y; });
  }
  friend Quad max(Quad a, Quad b) {
    return each(a, b, [](Half x, Half y) { return x > y ? x : y; });
  }
};

constexpr std::int64_t whole_quads(std::int64_t rows) { return (rows + 3) / 4 * 4; }

// A sparse matrix whose rows can be replaced one by one, as a policy changes.
//
// Rows are stored four abreast, and neighbours are padded to one width, so that a product has no
// branch that depends on a row's length. Padding reads column `zero`, which must hold 0.
template <class Real>
class QuadMatrix {
 public:
  // Fills a row from the left.
  class RowWriter {
   public:
    void add(Index column, double weight) {
      *column_ = column;
      *weight_ = static_cast<Real>(weight);
      column_ += 4;
      weight_ += 4;
    }
    void finish() {
      while (column_ < end_) add(zero_, 0);
    }

   private:
    friend QuadMatrix;
    Index* column_;
    Real* weight_;
    Index* end_;
    Index zero_;
  };

  QuadMatrix(Index rows, Index zero)
      : zero_(zero), width_(whole_quads(rows) / 4, 0), start_(width_.size() + 1, 0) {}

  // To replace rows: make_room() for each, then lay_out(), then write() each.
  void make_room(Index row, Index entries) {
    if (entries <= width_[row / 4]) return;
    width_[row / 4] = entries;
    outgrown_ = true;
  }

  void lay_out() {
    if (!std::exchange(outgrown_, false)) return;
    even_out_widths();
    const std::size_t quads = width_.size();
    Scratch<std::int64_t> start(quads + 1);
    start[0] = 0;
    for (std::size_t q = 0; q < quads; ++q) start[q + 1] = start[q] + std::int64_t{4} * width_[q];
    column_ = moved(column_, start, zero_);
    weight_ = moved(weight_, start, Real{0});
    start_ = std::move(start);
    for (Run& run : runs_) run.start = start_[run.first];
  }

  RowWriter write(Index row) {
    RowWriter writer;
    writer.column_ = column_.data() + start_[row / 4] + row % 4;
    writer.weight_ = weight_.data() + start_[row / 4] + row % 4;
    writer.end_ = column_.data() + start_[row / 4 + 1];
    writer.zero_ = zero_;
    return writer;
  }

  // Calls use(row, product) for rows 0, 4, 8, ... or in reverse. product() gives that row and the
  // next three times x, as x is at that moment.
  template <bool forward = true, class Use>
  void for_each_quad(const Real* x, const Use& use) const {
    for (std::size_t i = 0; i < runs_.size(); ++i) {
      const Run& run = runs_[forward ? i : runs_.size() - 1 - i];
      switch (run.width) {
        case 0: walk<forward, 0>(run, x, use); break;
        case 1: walk<forward, 1>(run, x, use); break;
        case 2: walk<forward, 2>(run, x, use); break;
        case 3: walk<forward, 3>(run, x, use); break;
        default: walk<forward, any_width>(run, x, use);
      }
    }
  }

  // The same, without the rows that are empty.
  template <class Use>
  void for_each_filled_quad(const Real* x, const Use& use) const {
    for (const Run& run : runs_) {
      if (run.width > 0) walk<true, any_width>(run, x, use);
    }
  }

  std::int64_t padded_entries() const { return start_.back(); }

 private:
  static constexpr int any_width = -1;

  // Consecutive quads of one width.
  struct Run {
    Index first;
    Index count;
    Index width;
    std::int64_t start = 0;
  };

  // A group of quads takes the width of its widest, unless padding would be most of it.
  void even_out_widths() {
    constexpr std::size_t group = 8;
    for (std::size_t first = 0; first < width_.size(); first += group) {
      const auto widths = std::span{width_}.subspan(first, std::min(group, width_.size() - first));
      std::int64_t sum = 0;
      for (const Index width : widths) sum += width;
      const Index widest = std::ranges::max(widths);
      if (widest * std::ssize(widths) <= 2 * sum) std::ranges::fill(widths, widest);
    }
    runs_.clear();
    for (Index quad = 0; quad < std::ssize(width_); ++quad) {
      if (runs_.empty() || runs_.back().width != width_[quad]) {
        runs_.push_back({quad, 0, width_[quad]});
      }
      ++runs_.back().count;
    }
  }

  template <class T>
  Scratch<T> moved(const Scratch<T>& old, const Scratch<std::int64_t>& start, T padding) const {
    Scratch<T> items(start.back());
    for (std::size_t quad = 0; quad < width_.size(); ++quad) {
      std::int64_t to = start[quad];
      for (std::int64_t from = start_[quad]; from < start_[quad + 1]; from += 4, to += 4) {
        std::memcpy(&items[to], &old[from], 4 * sizeof(T));
      }
      for (; to < start[quad + 1]; to += 4) std::fill_n(&items[to], 4, padding);
    }
    return items;
  }

  template <bool forward, int fixed_width, class Use>
  void walk(const Run& run, const Real* x, const Use& shared_use) const {
    const Use use = shared_use;  // a private copy stays in registers across its own stores
    const std::int64_t stride = std::int64_t{4} * (fixed_width < 0 ? run.width : fixed_width);
    const Index* columns = column_.data() + run.start;
    const Real* weights = weight_.data() + run.start;
    const std::int64_t first = run.first;
    for (std::int64_t i = 0, count = run.count; i < count; ++i) {
      const std::int64_t quad = forward ? i : count - 1 - i;
      // The processor's own prefetcher falls behind on short runs, and on going backwards.
      constexpr std::int64_t ahead = forward ? 384 : -384;
      for (std::int64_t k = 0; k < stride; k += 16) {
        __builtin_prefetch(columns + quad * stride + k + ahead);
        __builtin_prefetch(weights + quad * stride + k + ahead);
      }
      use(4 * (first + quad), [=] {
        const Index* column = columns + quad * stride;
        const Real* weight = weights + quad * stride;
        auto sum = Quad<Real>::all(0);
#pragma GCC unroll 3
        for (std::int64_t k = 0; k < stride; k += 4) {
          const Index* at = column + k;
          sum = sum + Quad<Real>::load(weight + k) *
                          Quad<Real>::of(x[at[0]], x[at[1]], x[at[2]], x[at[3]]);
        }
        return sum;
      });
    }
  }

  Index zero_;
  Scratch<Index> width_;         // for each quad
  Scratch<std::int64_t> start_;  // for each quad, and one past the last
  Scratch<Index> column_;
  Scratch<Real> weight_;
  std::vector<Run> runs_;
  bool outgrown_ = true;
};

// Brings `known` up to date with `policy`, and returns the states at which it was behind.
inline Scratch<Index> catch_up(Scratch<Index>& known, std::span<const Index> policy) {
  Scratch<Index> changed(known.size());
  std::size_t count = 0;
  for (Index state = 0; state < std::ssize(known); ++state) {
    changed[count] = state;
    count += static_cast<std::size_t>(known[state] != policy[state]);
    known[state] = policy[state];
  }
  changed.resize(count);
  return changed;
}

}  // namespace dist::mdp
