#include "learn/data/examples.hpp"

#include <tsl/robin_map.h>

#include <algorithm>
#include <bit>
#include <optional>

#include "base/error.hpp"
#include "base/random.hpp"

namespace dist::learn {
namespace {

void count_row(std::uint8_t& rows) { rows += rows < most_counted_rows; }

// How many rows have each key; nothing unless all are below array_keys.
std::optional<std::vector<std::uint8_t>> count_small_keys(std::span<const Entry> entries) {
  std::vector<std::uint8_t> counts;
  // A store of a byte may alias anything, so the loop keeps its own copy of the vector's bounds.
  std::span<std::uint8_t> count;
  for (const Entry entry : entries) {
    if (entry.key >= count.size()) [[unlikely]] {
      if (entry.key >= array_keys) return std::nullopt;
      counts.resize(std::bit_ceil(entry.key + 1));
      count = counts;
    }
    count_row(count[entry.key]);
  }
  return counts;
}

// A bit for each key that some entry has, with the counts that give its position among them.
class UsedKeys {
 public:
  explicit UsedKeys(const Examples& examples) {
    std::size_t end = 0;
    for (const Entry entry : examples.entries) {
      if (!examples.is_large(entry.key)) end = std::max(end, std::size_t{entry.key} + 1);
    }
    if (!examples.large_features.empty()) gap_ = direct_keys - end;
    words_.assign((end + examples.large_features.size()) / 64 + 1, 0);
    for (const Entry entry : examples.entries) {
      const Key bit = bit_of(entry.key);
      words_[bit / 64] |= std::uint64_t{1} << bit % 64;
    }
    before_.resize(words_.size());
    for (std::size_t i = 0; i < words_.size(); ++i) {
      before_[i] = std::exchange(size_, size_ + std::popcount(words_[i]));
    }
  }

  Key size() const { return size_; }
  Key position_of(Key key) const {
    const Key bit = bit_of(key);
    return before_[bit / 64] +
           std::popcount(words_[bit / 64] & ((std::uint64_t{1} << bit % 64) - 1));
  }
  // In ascending order.
  template <class Visit>
  void for_each(Visit visit) const {
    for (std::size_t i = 0; i < words_.size(); ++i) {
      for (std::uint64_t word = words_[i]; word != 0; word &= word - 1) {
        const auto bit = static_cast<Key>(i * 64 + std::countr_zero(word));
        visit(bit < direct_keys - gap_ ? bit : bit + gap_);
      }
    }
  }

 private:
  Key bit_of(Key key) const { return key < direct_keys ? key : key - gap_; }

  Key gap_ = 0;  // the unused keys just below the large ones, which get no bits
  Key size_ = 0;
  Buffer<std::uint64_t> words_;
  Buffer<Key> before_;
};

}  // namespace

void Examples::start_residues() {
  residues.reserve(entries.capacity());
  residues.resize(entries.size());
}

void Examples::set_value(std::size_t entry, double value) {
  const float rounded = entries[entry].value = static_cast<float>(value);
  if (residues.empty() && rounded == value) return;
  if (residues.size() < entries.size()) start_residues();
  if (is_in_float_range(value)) {
    residues[entry] = residue_of(value, rounded);
  } else if (residues[entry] >= residue_limit) {
    outside_values[residues[entry] - residue_limit] = value;
  } else if (std::ssize(outside_values) < std::numeric_limits<Residue>::max() - residue_limit) {
    residues[entry] = residue_limit + static_cast<Residue>(outside_values.size());
    outside_values.push_back(value);
  } else {
    throw InputError("", "a rank has over a billion values below 1e-38", "use more ranks");
  }
}

void Examples::append(std::span<const Entry> more, std::span<const Residue> their_residues) {
  if (!residues.empty() || std::ranges::any_of(their_residues, [](Residue r) { return r != 0; })) {
    if (residues.empty()) start_residues();
    residues.insert(residues.end(), their_residues.begin(), their_residues.end());
  }
  entries.insert(entries.end(), more.begin(), more.end());
}

Examples Examples::select(std::span<const Row> rows) const {
  Examples chosen{.outside_values = outside_values,
                  .dense_columns = dense_columns,
                  .large_features = large_features};
  std::size_t total = 0;
  for (const Row i : rows) total += row(i).size();
  chosen.entries.reserve(total);
  chosen.dense_values.reserve(rows.size() * dense_columns);
  for (const Row i : rows) {
    chosen.append(row(i), residues.empty() ? std::span<const Residue>()
                                           : std::span(residues).subspan(starts[i], row(i).size()));
    const auto first = dense_values.begin() + std::int64_t{i} * dense_columns;
    chosen.dense_values.insert(chosen.dense_values.end(), first, first + dense_columns);
    if (!row_weights.empty()) chosen.row_weights.push_back(row_weights[i]);
    if (!offsets.empty()) chosen.offsets.push_back(offsets[i]);
    chosen.end_row(targets[i]);
  }
  return chosen;
}

struct KeyAllocator::Table {
  struct Hash {
    std::size_t operator()(Feature feature) const { return scramble(feature); }
  };
  // Two halves, so that a bucket is aligned to 4 bytes and takes 16 of them, not 24.
  struct Packed {
    std::uint32_t low;
    std::uint32_t high;
    bool operator==(const Packed&) const = default;
    operator Feature() const { return Feature{high} << 32 | low; }
  };
  using Item = std::pair<Packed, Key>;
  tsl::robin_map<Packed, Key, Hash, std::equal_to<>, Buffer<Item>::allocator_type> keys;
};

KeyAllocator::KeyAllocator() : table_(std::make_unique<Table>()) {
  table_->keys.max_load_factor(0.8F);
}
KeyAllocator::KeyAllocator(KeyAllocator&&) noexcept = default;
KeyAllocator& KeyAllocator::operator=(KeyAllocator&&) noexcept = default;
KeyAllocator::~KeyAllocator() = default;

Key KeyAllocator::large_key_of(Feature feature, Examples& examples) {
  const std::size_t next = direct_keys + examples.large_features.size();
  if (next == std::numeric_limits<std::int32_t>::max()) {
    throw InputError("", "a rank's rows have over 2 billion different features", "use more ranks");
  }
  const Table::Packed packed{static_cast<std::uint32_t>(feature),
                             static_cast<std::uint32_t>(feature >> 32)};
  const auto [found, is_new] = table_->keys.try_emplace(packed, static_cast<Key>(next));
  if (is_new) examples.large_features.push_back(feature);
  return found->second;
}

Buffer<Feature> features_in(const Examples& examples) {
  Buffer<Feature> features;
  UsedKeys(examples).for_each([&](Key key) { features.push_back(examples.feature_of(key)); });
  if (!examples.large_features.empty()) std::ranges::sort(features);
  return features;
}

Buffer<Occurrence> compact_keys(Examples& examples) {
  Buffer<Occurrence> found;
  if (const auto counts = count_small_keys(examples.entries)) {
    found.reserve(counts->size() - std::ranges::count(*counts, 0));
    for (Key key = 0; key < counts->size(); ++key) {
      if ((*counts)[key] > 0) found.push_back({key, key, (*counts)[key]});
    }
    return found;
  }

  const UsedKeys used(examples);
  for (Entry& entry : examples.entries) entry.key = used.position_of(entry.key);
  std::vector<std::uint8_t> counts(used.size());
  for (const Entry entry : examples.entries) count_row(counts[entry.key]);
  found.reserve(used.size());
  used.for_each([&](Key key) {
    found.push_back(
        {examples.feature_of(key), static_cast<Key>(found.size()), counts[found.size()]});
  });
  if (examples.large_features.empty()) return found;
  examples.large_features = std::vector<Feature>();
  const auto large = std::ranges::partition_point(
      found, [](const Occurrence& one) { return one.feature < direct_keys; });
  std::ranges::sort(large, found.end(), {}, &Occurrence::feature);
  return found;
}

}  // namespace dist::learn
