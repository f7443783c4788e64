#pragma once

#include <algorithm>
#include <cstdint>
#include <limits>
#include <memory>
#include <span>
#include <vector>

#include "base/buffer.hpp"
#include "learn/data/residue.hpp"

namespace dist::learn {

// A column of the input: a LIBSVM index, or a position in a table's encoding.
using Feature = std::uint64_t;
// A feature as one rank's rows number it.
using Key = std::uint32_t;
// A row among those of one rank.
using Row = std::uint32_t;

inline constexpr Feature max_feature = std::numeric_limits<std::int64_t>::max();
inline constexpr int max_classes = 10'000;
// Features below this are their own keys. Any rank can afford a bit for each of them,
inline constexpr Key direct_keys = Key{1} << 28;
// and a word for each of these.
inline constexpr Key array_keys = Key{1} << 22;

// With two classes there is one output, which scores the second.
constexpr int outputs_for(std::size_t classes) {
  return classes > 2 ? static_cast<int>(classes) : 1;
}

struct Entry {
  Key key;
  float value;  // rounded; Examples::value() has all digits
};

// Sparse rows with their targets. No key occurs twice in a row.
struct Examples {
  Buffer<std::int64_t> starts = Buffer<std::int64_t>(1, 0);
  // Not a Buffer: rows are read in runs and gain little from huge pages, which a virtual machine
  // can be slow to provide.
  std::vector<Entry> entries;
  // One for each entry, or none while every value is a float. From residue_limit on, one is instead
  // a position among the values that are outside the range of floats.
  std::vector<Residue> residues;
  std::vector<double> outside_values;
  Buffer<double> targets;      // a number, or the position of a class
  Buffer<double> row_weights;  // empty if all are 1
  Buffer<double> offsets;      // added to the scores; empty if all are 0

  // A table's numeric columns are the features 0, 1, ... and the first entries of every row, with
  // NaN for a missing cell. `dense_values` has them unrounded; they get residues only once they
  // are filled in and centred.
  int dense_columns = 0;
  Buffer<double> dense_values;

  // The features of the keys from direct_keys on. If this is empty, every key is its own feature.
  std::vector<Feature> large_features;

  std::int64_t size() const { return std::ssize(targets); }
  std::span<const Entry> row(std::int64_t i) const {
    return {entries.data() + starts[i], entries.data() + starts[i + 1]};
  }
  double value(std::size_t entry) const {
    if (residues.empty()) return entries[entry].value;
    const Residue residue = residues[entry];
    return residue < residue_limit ? with_residue(entries[entry].value, residue)
                                   : outside_values[residue - residue_limit];
  }
  double weight(std::int64_t i) const { return row_weights.empty() ? 1 : row_weights[i]; }
  double dense_value(std::int64_t i, int column) const {
    return dense_values[i * dense_columns + column];
  }
  bool is_large(Key key) const { return key >= direct_keys && !large_features.empty(); }
  Feature feature_of(Key key) const {
    return is_large(key) ? large_features[key - direct_keys] : key;
  }

  void set_value(std::size_t entry, double value);
  void add(Key key, double value) {
    entries.push_back({key, 0});
    set_value(entries.size() - 1, value);
  }
  void append(std::span<const Entry> more, std::span<const Residue> their_residues);
  void add_dense_value(Key column, double value) {
    entries.push_back({column, static_cast<float>(value)});
    dense_values.push_back(value);
  }
  void end_row(double target) {
    starts.push_back(std::ssize(entries));
    targets.push_back(target);
  }

  // For a row of weight 0, which only keeps its place.
  void add_blank_row() {
    for (int column = 0; column < dense_columns; ++column) add_dense_value(column, 0);
    end_row(std::numeric_limits<double>::quiet_NaN());
  }

  // A copy of these rows.
  Examples select(std::span<const Row> rows) const;

  // Calls visit(row, next row) in the given order, and prefetches each row some rows earlier.
  template <class Visit>
  void for_each_row(std::span<const Row> order, Visit visit) const {
    constexpr std::size_t ahead = 4;
    constexpr std::size_t line = 64 / sizeof(Entry);
    for (std::size_t i = 0; i < order.size(); ++i) {
      if (i + 2 * ahead < order.size()) {
        __builtin_prefetch(&starts[order[i + 2 * ahead]]);
        __builtin_prefetch(&targets[order[i + 2 * ahead]]);
      }
      if (i + ahead < order.size()) {
        const auto later = row(order[i + ahead]);
        for (std::size_t k = 0; k < later.size(); k += line) __builtin_prefetch(&later[k]);
      }
      visit(order[i], order[std::min(i + 1, order.size() - 1)]);
    }
  }

 private:
  void start_residues();
};

// Gives out the keys of one set of examples, so that memory follows the features that occur.
class KeyAllocator {
 public:
  KeyAllocator();
  KeyAllocator(KeyAllocator&&) noexcept;
  KeyAllocator& operator=(KeyAllocator&&) noexcept;
  ~KeyAllocator();

  Key key_of(Feature feature, Examples& examples) {
    return feature < direct_keys ? static_cast<Key>(feature) : large_key_of(feature, examples);
  }

 private:
  Key large_key_of(Feature feature, Examples& examples);

  struct Table;
  std::unique_ptr<Table> table_;
};

// A feature that occurs in some examples.
struct Occurrence {
  Feature feature;
  Key key;
  std::uint32_t rows;  // saturates at most_counted_rows
};
inline constexpr std::uint32_t most_counted_rows = 255;

// Those that occur, ascending.
Buffer<Feature> features_in(const Examples& examples);

// The same with their keys, which it first renumbers if an array over them would be mostly gaps.
// The examples then no longer tell their features.
Buffer<Occurrence> compact_keys(Examples& examples);

}  // namespace dist::learn
