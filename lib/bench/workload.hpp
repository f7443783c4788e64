#pragma once

#include <vector>

#include "parallel/collective/ops.hpp"
#include "parallel/comm/library.hpp"

namespace dist::bench {

// Items that repeat with a prime period. A block that lands in the wrong place is seen, and the
// right answer for any length is a small table.
class Pattern {
 public:
  static constexpr std::size_t period = 4093;

  Pattern(std::vector<std::byte> table, std::size_t item_size)
      : table_(std::move(table)), item_size_(item_size) {}

  // Both take `array` to start at item `first` of the pattern.
  void fill(Bytes array, std::size_t first) const;
  std::int64_t count_wrong(ConstBytes array, std::size_t first) const;

 private:
  std::vector<std::byte> table_;
  std::size_t item_size_;
};

// The inputs for a type and an operator, and their right answers. Floats are whole numbers that
// are small enough to fold exactly in any order.
class Workload {
 public:
  Workload(ItemType type, Operator op);

  const Reduction& reduction() const { return reduction_; }
  std::size_t item_size() const { return reduction_.item_size; }
  ConstBytes identity() const { return identity_; }

  // The fold over the ranks first, ..., last - 1 of `ranks`, made one item at a time.
  Pattern fold(int first, int last, int ranks) const;
  Pattern input(int rank, int ranks) const { return fold(rank, rank + 1, ranks); }

 private:
  template <class T>
  void choose(Operator op);
  template <class T, class Op>
  void use();

  Reduction reduction_{};
  std::vector<std::byte> identity_;
  std::vector<std::byte> (*fold_)(int first, int last, int ranks) = nullptr;
};

// Bytes that differ from rank to rank.
Pattern byte_pattern(int rank);

// Overwrites an output with bytes that cannot pass for a right answer.
void spoil(Bytes output);

}  // namespace dist::bench
