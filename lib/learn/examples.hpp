#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "core/buffer.hpp"

namespace dist::learn {

// A column as the input numbers it, or after renumbering, a key of the parameter server.
using Key = std::uint32_t;
// A row among those of one rank.
using Row = std::uint32_t;

// The most weights (outputs x features) that a model may have: 2 GiB in weights.npy.
inline constexpr std::int64_t max_weights = std::int64_t{1} << 28;
inline constexpr int max_classes = 10'000;

// With two classes there is one output, which scores the second.
constexpr int outputs_for(std::size_t classes) {
  return classes > 2 ? static_cast<int>(classes) : 1;
}

struct Entry {
  Key key;
  float value;
};

// Sparse rows with their targets. No key occurs twice in a row.
struct Examples {
  Buffer<std::int64_t> starts = Buffer<std::int64_t>(1, 0);
  // Not a Buffer: rows are read in runs and gain little from huge pages, which a virtual machine
  // can be slow to provide.
  std::vector<Entry> entries;
  // Tables only, which store every cell: what rounding each value to a float took away. A column
  // such as a time stamp needs it until its mean is subtracted.
  Buffer<float> remainders;
  Buffer<double> targets;  // a number, or the position of a class

  std::int64_t size() const { return std::ssize(targets); }
  std::span<const Entry> row(std::int64_t i) const {
    return {entries.data() + starts[i], entries.data() + starts[i + 1]};
  }
  double exact_value(std::int64_t entry) const {
    return double{entries[entry].value} + (remainders.empty() ? 0.0 : remainders[entry]);
  }
  void end_row(double target) {
    starts.push_back(std::ssize(entries));
    targets.push_back(target);
  }

  // Calls visit(row) in the given order, having asked for each row's memory some rows earlier.
  // prepare(next row) can do the same for what that row leads to.
  template <class Visit, class Prepare>
  void for_each_row(std::span<const Row> order, Visit visit, Prepare prepare) const {
    constexpr std::size_t ahead = 4;
    constexpr std::size_t line = 64 / sizeof(Entry);
    for (std::size_t i = 0; i < order.size(); ++i) {
      if (i + 2 * ahead < order.size()) {
        __builtin_prefetch(&starts[order[i + 2 * ahead]]);
        __builtin_prefetch(&targets[order[i + 2 * ahead]]);
      }
      if (i + ahead < order.size()) {
        const auto next = row(order[i + ahead]);
        for (std::size_t k = 0; k < next.size(); k += line) __builtin_prefetch(&next[k]);
      }
      if (i + 1 < order.size()) prepare(order[i + 1]);
      visit(order[i]);
    }
  }
  template <class Visit>
  void for_each_row(std::span<const Row> order, Visit visit) const {
    for_each_row(order, visit, [](Row) {});
  }
};

}  // namespace dist::learn
