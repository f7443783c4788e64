#include "learn/optimizers/batches.hpp"

#include <cstring>
#include <numeric>

#include "base/partition.hpp"
#include "learn/objectives/problem.hpp"

namespace dist::learn {
namespace {

// Rows are shuffled in runs of neighbours: at most this long, and at least so many in a batch.
constexpr std::int64_t longest_run = 16;
constexpr std::int64_t fewest_runs = 512;
constexpr Key page_keys = 4096;

// Moves `run` neighbours at a time. Unlike std::shuffle, it is the same with every standard
// library.
template <class T>
void shuffle(std::span<T> items, Random& random, std::int64_t run = 1) {
  for (std::int64_t last = std::ssize(items) / run - 1; last > 0; --last) {
    const std::int64_t other = random.below(last + 1);
    if (other != last)
      std::swap_ranges(&items[last * run], &items[last * run] + run, &items[other * run]);
  }
}

std::span<Row> rows_of(Buffer<Row>& rows, int batch, std::size_t batches) {
  const Range block = block_of(std::ssize(rows), batch, static_cast<int>(batches));
  return std::span(rows).subspan(block.begin, block.size());
}

// A set that lists its keys in order. It skips the pages that hold none, so a small batch is cheap
// however many keys there are.
class KeySet {
 public:
  // `is_dense` says that hardly any page will be empty, so that they need not be tracked.
  KeySet(std::int64_t keys, bool is_dense)
      : is_dense_(is_dense),
        present_((keys / page_keys + 1) * page_keys),
        pages_(keys / page_keys + 1) {}

  void insert(std::span<const Entry> row) {
    std::uint8_t* const present = present_.data();
    std::uint8_t* const pages = pages_.data();
    for (const Entry entry : row) present[entry.key] = 1;
    if (is_dense_) return;
    for (const Entry entry : row) pages[entry.key / page_keys] = 1;
  }

  void move_to(Buffer<Key>& keys) {
    for (std::size_t page = 0; page < pages_.size(); ++page) {
      if (!is_dense_ && !std::exchange(pages_[page], 0)) continue;
      std::size_t end = keys.size();
      keys.resize(end + page_keys + 1);
      Key* const listed = keys.data();
      for (Key first = page * page_keys; first < (page + 1) * page_keys; first += 8) {
        std::uint64_t any = 0;
        std::memcpy(&any, &present_[first], 8);
        if (any == 0) continue;
        for (Key key = first; key < first + 8; ++key) {
          listed[end] = key;
          end += present_[key];
        }
        std::memset(&present_[first], 0, 8);
      }
      keys.resize(end);
    }
  }

 private:
  bool is_dense_;
  std::vector<std::uint8_t> present_;
  std::vector<std::uint8_t> pages_;
};

}  // namespace

Batches::Batches(const Examples& examples, std::int64_t keys, std::int64_t count, Random random)
    : random_(random),
      run_(std::clamp<std::int64_t>(examples.size() / count / fewest_runs, 1, longest_run)),
      rows_(examples.size()),
      key_starts_{0},
      order_(count) {
  std::iota(order_.begin(), order_.end(), 0);
  std::iota(rows_.begin(), rows_.end(), 0);
  shuffle(std::span(rows_), random_, run_);

  keys_.reserve(std::min(std::ssize(examples.entries), count * keys) + count + page_keys + 1);
  KeySet touched(keys, std::ssize(examples.entries) / count >= keys / 64);
  for (const int batch : order_) {
    const std::span<const Row> rows = rows_of(rows_, batch, order_.size());
    if (!rows.empty()) keys_.push_back(intercept_key);
    examples.for_each_row(rows, [&](Row i, Row /*next*/) { touched.insert(examples.row(i)); });
    touched.move_to(keys_);
    key_starts_.push_back(keys_.size());
  }
}

Batch Batches::next() {
  if (position_ == 0) shuffle(std::span(order_), random_);
  const int batch = order_[position_];
  position_ = (position_ + 1) % order_.size();
  const std::span<Row> rows = rows_of(rows_, batch, order_.size());
  shuffle(rows, random_, run_);
  return {rows, {keys_.data() + key_starts_[batch], keys_.data() + key_starts_[batch + 1]}};
}

void Batches::count_touches(std::span<float> counts) const {
  for (const Key key : keys_) counts[key] += 1;
}

}  // namespace dist::learn
