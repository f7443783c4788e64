#pragma once

#include "base/lists.hpp"
#include "markov/solve/budget/free_order.hpp"

namespace dist::markov {

// The values of the layers that a row can still reach, in a ring. A layer starts as a copy of the
// one above, and the window tells which of its states read a value that differs from what they read
// there.
class Window {
 public:
  // Collective. Above the highest layer, all values are `start`.
  Window(const Block& graph, const Budget& budget, Bounds start);

  std::int64_t depth() const { return depth_; }
  // Goes on to the next lower layer, or to any lower one after depth() layers without a change.
  void open(std::int64_t layer, const FreeOrder& order);
  void close();

  std::span<Bounds> values() const { return values_; }
  std::span<const Bounds> above() const { return above_; }
  // The values that a row of each price reads; null if it leads to failure.
  const Bounds* const* sources() const { return sources_.data(); }

  // To be called when a slot's value has become other than above.
  void note_change(Index slot) {
    changes_->push_back(slot);
    if (is_all_due_ || !has_free_price_) return;
    for (const auto [state, price] : readers_[slot]) {
      if (order_->is_free[price] != 0) set_due(due_, state);
    }
  }
  std::span<const Index> changes() const { return *changes_; }

  // The first of these places whose state has to be solved, or their end.
  Index next_due(Indices places) const {
    if (is_all_due_) return places.first;
    for (Index place = places.first; place < places.last; place = (place | 63) + 1) {
      if (const std::uint64_t bits = due_[place / 64] >> place % 64; bits != 0)
        return std::min(place + std::countr_zero(bits), places.last);
    }
    return places.last;
  }

 private:
  struct Reader {
    Index state, price;
    bool operator==(const Reader&) const = default;
  };

  std::int64_t ring(std::int64_t layer) const { return layer % depth_; }
  std::span<Bounds> values_of(std::int64_t layer);
  bool is_busy(std::int64_t layer) const;
  void copy_from_above();
  void set_due(std::uint64_t* due, Index state) const {
    if (const Index place = order_->place_of[state]; place >= 0)
      due[place / 64] |= std::uint64_t{1} << place % 64;
  }

  const Block& graph_;
  const Budget& budget_;
  std::vector<std::int64_t> reach_;  // for each price
  std::int64_t depth_, words_;
  Lists<Reader> readers_;  // of each slot

  // For each layer of the ring.
  Buffer<Bounds> all_values_;
  std::vector<std::uint64_t> all_due_;  // a bit for each place
  std::vector<std::vector<Index>> all_changes_;
  std::int64_t total_changes_ = 0;
  std::int64_t same_order_from_ = 0;  // the highest layer whose bits speak of the present places

  // Of the open layer.
  std::int64_t layer_ = 0;
  const FreeOrder* order_ = nullptr;
  std::span<Bounds> values_, above_;
  std::vector<const Bounds*> sources_;
  std::vector<std::uint64_t*> due_of_readers_;  // for each price
  std::uint64_t* due_ = nullptr;
  std::vector<Index>* changes_ = nullptr;
  bool is_all_due_ = true, has_free_price_ = false;
};

}  // namespace dist::markov
