#include "bench/workload.hpp"

#include <algorithm>
#include <limits>

#include "base/random.hpp"

namespace dist::bench {
namespace {

template <class T, class Op>
T input_item(int rank, int ranks, std::size_t index) {
  Random random(index, rank);
  if constexpr (std::is_same_v<Op, Compose>) {
    return {random() | 1, random()};
  } else if constexpr (std::is_same_v<Op, Prod>) {
    // One rank gives the magnitude, and all give a sign.
    const std::int64_t magnitude =
        static_cast<int>(index % ranks) == rank ? 2 + random.below(1000) : 1;
    return static_cast<T>(random.below(2) == 0 ? magnitude : -magnitude);
  } else {
    const std::int64_t largest = (1 << std::numeric_limits<float>::digits) / ranks;
    return static_cast<T>(random.below(2 * largest) - largest);
  }
}

template <class T, class Op>
T identity_item() {
  if constexpr (std::is_same_v<Op, Min>) return std::numeric_limits<T>::max();
  if constexpr (std::is_same_v<Op, Max>) return std::numeric_limits<T>::lowest();
  if constexpr (std::is_same_v<Op, Prod>) return 1;
  return T{};
}

std::vector<std::byte> copy_of(ConstBytes bytes) { return {bytes.begin(), bytes.end()}; }

// Calls visit(part of `array`, the part of `table` that belongs there), from byte `start` of it.
template <class Byte, class Visit>
void walk(std::span<Byte> array, ConstBytes table, std::size_t start, const Visit& visit) {
  for (; !array.empty(); start = 0) {
    const std::size_t length = std::min(array.size(), table.size() - start);
    visit(array.first(length), table.subspan(start, length));
    array = array.subspan(length);
  }
}

}  // namespace

void Pattern::fill(Bytes array, std::size_t first) const {
  walk(array, table_, first % period * item_size_,
       [](Bytes part, ConstBytes right) { std::memcpy(part.data(), right.data(), part.size()); });
}

std::int64_t Pattern::count_wrong(ConstBytes array, std::size_t first) const {
  std::int64_t wrong = 0;
  walk(array, table_, first % period * item_size_, [&](ConstBytes part, ConstBytes right) {
    if (std::memcmp(part.data(), right.data(), part.size()) == 0) return;
    for (std::size_t at = 0; at < part.size(); at += item_size_) {
      if (std::memcmp(&part[at], &right[at], item_size_) != 0) ++wrong;
    }
  });
  return wrong;
}

template <class T, class Op>
void Workload::use() {
  static constexpr Op op;
  reduction_ = reduction_of<T>(op);
  identity_ = copy_of(bytes_of(std::array{identity_item<T, Op>()}));
  fold_ = [](int first, int last, int ranks) {
    std::vector<T> items(Pattern::period, identity_item<T, Op>());
    for (int rank = first; rank < last; ++rank) {
      for (std::size_t i = 0; i < items.size(); ++i) {
        items[i] = op(items[i], input_item<T, Op>(rank, ranks, i));
      }
    }
    return copy_of(bytes_of(items));
  };
}

template <class T>
void Workload::choose(Operator op) {
  switch (op) {
    case Operator::sum: return use<T, Sum>();
    case Operator::min: return use<T, Min>();
    case Operator::max: return use<T, Max>();
    case Operator::prod: return use<T, Prod>();
    case Operator::affine: return use<Affine, Compose>();
  }
}

Workload::Workload(ItemType type, Operator op) {
  switch (type) {
    case ItemType::f32: choose<float>(op); break;
    case ItemType::f64: choose<double>(op); break;
    case ItemType::i32: choose<std::int32_t>(op); break;
    case ItemType::i64: choose<std::int64_t>(op); break;
  }
}

Pattern Workload::fold(int first, int last, int ranks) const {
  return {fold_(first, last, ranks), item_size()};
}

Pattern byte_pattern(int rank) {
  Random random(rank);
  std::vector<std::byte> table(Pattern::period);
  for (std::byte& byte : table) byte = static_cast<std::byte>(random.below(255));
  return {std::move(table), 1};
}

void spoil(Bytes output) { std::fill(output.begin(), output.end(), std::byte{0xff}); }

}  // namespace dist::bench
