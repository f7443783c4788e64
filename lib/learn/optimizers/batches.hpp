#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "base/random.hpp"
#include "learn/data/examples.hpp"

namespace dist::learn {

struct Batch {
  std::span<const Row> rows;
  std::span<const Key> keys;  // those that the rows touch, ascending; the intercept's comes first
};

// A worker's rows, split at random into batches of nearly equal size. A batch keeps its rows, so
// that its keys are found once; the order of the batches, and of the rows in each, is new every
// epoch.
class Batches {
 public:
  Batches(const Examples& examples, std::int64_t keys, std::int64_t count, Random random);

  // The batch for the next clock. Its rows may be reordered by a later call.
  Batch next();

  // Adds 1 to a key's count for each batch that touches it.
  void count_touches(std::span<float> counts) const;

 private:
  Random random_;
  // A large batch is random enough if neighbouring rows stay together, and they are read faster.
  std::int64_t run_;
  Buffer<Row> rows_;
  Buffer<Key> keys_;
  std::vector<std::size_t> key_starts_;
  std::vector<int> order_;
  std::size_t position_ = 0;
};

}  // namespace dist::learn
