#pragma once

#include <algorithm>
#include <cstring>
#include <span>
#include <utility>
#include <vector>

#include "markov/model/model.hpp"
#include "markov/solve/methods/quad.hpp"

namespace dist::markov {

// A sparse matrix whose rows can be replaced one by one, as a policy changes.
//
// Rows are stored in groups of four (sliced ELLPACK), and neighbours are padded to one width, so
// that a product has no branch that depends on a row's length. Padding reads column `zero`, which
// must hold 0.
//
// Products are bound by memory traffic, so weights and columns may be 16-bit integers. Such columns
// count from their row's first, and padding reads that one.
template <class Weight = float, class Column = Index>
class QuadMatrix {
  static constexpr bool relative = !std::is_same_v<Column, Index>;

 public:
  // Appends the entries of one row.
  class RowWriter {
   public:
    void add(Index column, double weight) {
      *column_ = static_cast<Column>(relative ? column - zero_ : column);
      *weight_ = static_cast<Weight>(weight);
      column_ += 4;
      weight_ += 4;
    }
    void finish() {
      while (column_ < end_) add(zero_, 0);
    }

   private:
    friend QuadMatrix;
    Column* column_ = nullptr;
    Weight* weight_ = nullptr;
    Column* end_ = nullptr;
    Index zero_ = 0;
  };

  QuadMatrix(Index rows, Index zero)
      : zero_(zero),
        width_(whole_quads(rows) / 4, 0),
        start_(width_.size() + 1, 0),
        base_(relative ? whole_quads(rows) : 0, zero),
        shifted_(base_.size() / 4, 0) {}

  // To replace rows: make_room() for each, then lay_out(), then write() each.
  void make_room(Index row, Index entries) {
    outgrown_ |= entries > width_[row / 4];
    width_[row / 4] = std::max(width_[row / 4], entries);
  }

  void lay_out() {
    if (!std::exchange(outgrown_, false)) return;
    even_out_widths();
    const std::size_t quads = width_.size();
    Scratch<std::int64_t> start(quads + 1);
    start[0] = 0;
    for (std::size_t q = 0; q < quads; ++q) start[q + 1] = start[q] + std::int64_t{4} * width_[q];
    column_ = moved(column_, start, static_cast<Column>(relative ? 0 : zero_));
    weight_ = moved(weight_, start, Weight{0});
    start_ = std::move(start);
    for (Run& run : runs_) run.start = start_[run.first];
  }

  RowWriter write(Index row, Index first_column = 0) {
    RowWriter writer;
    writer.column_ = column_.data() + start_[row / 4] + row % 4;
    writer.weight_ = weight_.data() + start_[row / 4] + row % 4;
    writer.end_ = column_.data() + start_[row / 4 + 1];
    writer.zero_ = zero_;
    if constexpr (relative) writer.zero_ = base_[row] = first_column;
    return writer;
  }

  // As write(), for a writer that need not finish().
  RowWriter clear(Index row) {
    const RowWriter writer = write(row);
    RowWriter(writer).finish();
    return writer;
  }

  // After writing to a quad of relative rows. Where the model is the same from state to state but
  // for a shift, four rows read four consecutive values, which one load fetches.
  void note_if_shifted(Index quad) {
    const Index* base = base_.data() + std::int64_t{4} * quad;
    bool shifted = base[1] - base[0] == 1 && base[2] - base[1] == 1 && base[3] - base[2] == 1;
    for (std::int64_t k = start_[quad]; shifted && k < start_[quad + 1]; k += 4) {
      shifted = std::memcmp(&column_[k], &column_[k + 1], 3 * sizeof(Column)) == 0;
    }
    shifted_[quad] = static_cast<std::uint8_t>(shifted);
  }

  // Calls use(row, product) for rows 0, 4, 8, ... or in reverse. product() gives that row and the
  // next three times x, as x is at that moment.
  template <bool forward = true, class Use>
  void for_each_quad(const float* x, const Use& use, Indices quads = {0, max_index}) const {
    for (std::size_t i = 0; i < runs_.size(); ++i) {
      Run run = runs_[forward ? i : runs_.size() - 1 - i];
      const Index skipped = std::max(quads.first - run.first, 0);
      run = {run.first + skipped, std::min(run.count, quads.last - run.first) - skipped, run.width,
             run.start + std::int64_t{4} * run.width * skipped};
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
  void for_each_filled_quad(const float* x, const Use& use) const {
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
  void walk(const Run& run, const float* x, const Use& shared_use) const {
    const Use use = shared_use;  // a private copy stays in registers across its own stores
    const std::int64_t stride = std::int64_t{4} * (fixed_width < 0 ? run.width : fixed_width);
    const Index* bases = base_.data();
    const std::uint8_t* shifted = shifted_.data();
    const Column* columns = column_.data() + run.start;
    const Weight* weights = weight_.data() + run.start;
    const std::int64_t first = run.first;
    for (std::int64_t i = 0, count = run.count; i < count; ++i) {
      const std::int64_t quad = forward ? i : count - 1 - i;
      // The processor's own prefetcher falls behind on short runs, and on going backwards.
      constexpr std::int64_t ahead = (forward ? 1536 : -1536) / static_cast<int>(sizeof(Weight));
      for (std::int64_t k = 0; k < stride; k += 64 / sizeof(Column)) {
        __builtin_prefetch(columns + quad * stride + k + ahead);
        __builtin_prefetch(weights + quad * stride + k + ahead);
      }
      use(4 * (first + quad), [=] {
        const auto from = [&](int lane) {
          return relative ? x + bases[4 * (first + quad) + lane] : x;
        };
        const float *x0 = from(0), *x1 = from(1), *x2 = from(2), *x3 = from(3);
        const Column* column = columns + quad * stride;
        const Weight* weight = weights + quad * stride;
        auto sum = Quad{};
        if constexpr (relative) {
          if (shifted[first + quad] != 0) {
            for (std::int64_t k = 0; k < stride; k += 4) {
              sum += load_quad(weight + k) * load_quad(x0 + column[k]);
            }
            return sum;
          }
          asm("" : "+r"(x0), "+r"(x1), "+r"(x2), "+r"(x3));  // or g++ adds each base anew
        }
#pragma GCC unroll 3
        for (std::int64_t k = 0; k < stride; k += 4) {
          const Column* at = column + k;
          sum += load_quad(weight + k) * Quad{x0[at[0]], x1[at[1]], x2[at[2]], x3[at[3]]};
        }
        return sum;
      });
    }
  }

  Index zero_;
  Scratch<Index> width_;           // for each quad
  Scratch<std::int64_t> start_;    // for each quad, and one past the last
  Scratch<Index> base_;            // for each row, if columns are relative
  Scratch<std::uint8_t> shifted_;  // for each quad, likewise
  Scratch<Column> column_;
  Scratch<Weight> weight_;
  std::vector<Run> runs_;
  bool outgrown_ = true;
};

// Brings `known` up to date with `policy`, and returns the states whose rows changed.
inline Scratch<Index> update_policy(Scratch<Index>& known, std::span<const Index> policy) {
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

}  // namespace dist::markov
