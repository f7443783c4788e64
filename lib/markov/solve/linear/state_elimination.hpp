#pragma once

#include <algorithm>
#include <queue>
#include <vector>

#include "base/index.hpp"

namespace dist::linear {

// Solves x = known + P x on one rank by eliminating one state at a time, in any arithmetic. `Known`
// may hold several right-hand sides, and needs +=, and * and /= by a Real.
//
// A state's chance of moving on is the sum of its transitions, and never 1 less its self-loop
// (Grassmann, Taksar and Heyman, 1985). With no subtraction, each rounding is a small relative
// change of one row, and changes no value by more than twice as much (O'Cinneide, 1993). So the
// error has a bound that does not depend on how slowly the chain moves.
template <class Real, class Known>
class StateElimination {
 public:
  struct Entry {
    Real weight;
    Index to;
  };
  struct Row {
    std::vector<Entry> entries;
    std::vector<Index> readers;  // some may be eliminated already
    Index live_readers = 0;
    Index place = -1;  // of its entry in the row that is being written
    bool is_eliminated = false;
    Real exit = 0, moving = 0;  // the chances of leaving all these states, and this one
    Known known{};              // after solve(), the solution
  };

  // Begins a system of this many states. Their rows are then given in any order: add(), end_row().
  void reset(Index count) {
    count_ = count;
    new_entries_ = 0;
    if (std::ssize(rows_) < count) rows_.resize(count);
    for (Index k = 0; k < count; ++k) {
      rows_[k].entries.clear();
      rows_[k].readers.clear();
      rows_[k].live_readers = 0;
      rows_[k].is_eliminated = false;
    }
  }
  void add(Index from, Index to, const Real& weight) {
    if (to == from) return;
    std::vector<Entry>& entries = rows_[from].entries;
    Row& target = rows_[to];
    if (target.place >= 0) {
      entries[target.place].weight += weight;
      return;
    }
    target.place = static_cast<Index>(entries.size());
    entries.push_back({weight, to});
    target.readers.push_back(from);
    ++target.live_readers;
    ++new_entries_;
  }
  void end_row(Index from) {
    for (const Entry& entry : rows_[from].entries) rows_[entry.to].place = -1;
  }
  Row& operator[](Index state) { return rows_[state]; }
  std::int64_t new_entries() const { return new_entries_; }

  // Calls on_pivot(row) before a state is eliminated, and on_merge(pivot, reader) before it is put
  // into each row that reads it. Either may give up, by returning false. A row that does not move
  // is a trap, which on_pivot() must mend or refuse.
  template <class OnPivot, class OnMerge>
  bool solve(const OnPivot& on_pivot, const OnMerge& on_merge) {
    // Markowitz's rule: the state whose elimination can fill the fewest entries goes first. A cost
    // that has risen is found when its state comes up.
    const auto key_of = [&](Index k) {
      const auto cost = rows_[k].entries.size() * rows_[k].live_readers;
      return std::min<std::uint64_t>(cost, max_index) << 32 | static_cast<std::uint64_t>(k);
    };
    std::vector<std::uint64_t> keys(count_);
    for (Index k = 0; k < count_; ++k) keys[k] = key_of(k);
    std::priority_queue queue(std::greater{}, std::move(keys));
    std::vector<Index> order;
    order.reserve(count_);
    while (!queue.empty()) {
      const std::uint64_t key = queue.top();
      const auto pivot = static_cast<Index>(key & max_index);
      queue.pop();
      if (key_of(pivot) > key) {
        queue.push(key_of(pivot));
        continue;
      }
      order.push_back(pivot);
      Row& row = rows_[pivot];
      row.moving = row.exit;
      for (const Entry& entry : row.entries) {
        row.moving += entry.weight;
        --rows_[entry.to].live_readers;
      }
      row.is_eliminated = true;
      if (!on_pivot(row)) return false;
      for (const Index reader : row.readers) {
        if (rows_[reader].is_eliminated) continue;
        if (!on_merge(row, rows_[reader])) return false;
        merge(reader, pivot);
      }
    }
    std::ranges::reverse(order);
    for (const Index k : order) {
      Row& row = rows_[k];
      for (const Entry& entry : row.entries) row.known += rows_[entry.to].known * entry.weight;
      row.known /= row.moving;
    }
    return true;
  }

 private:
  void merge(Index reader, Index pivot) {
    Row& row = rows_[reader];
    const Row& source = rows_[pivot];
    const auto link = std::ranges::find(row.entries, pivot, &Entry::to);
    const Real share = link->weight / source.moving;
    *link = row.entries.back();
    row.entries.pop_back();
    row.exit += share * source.exit;
    row.known += source.known * share;
    for (Index place = 0; const Entry& entry : row.entries) rows_[entry.to].place = place++;
    for (const Entry& entry : source.entries) add(reader, entry.to, share * entry.weight);
    end_row(reader);
  }

  std::vector<Row> rows_;
  Index count_ = 0;
  std::int64_t new_entries_ = 0;
};

}  // namespace dist::linear
