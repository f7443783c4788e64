#pragma once

#include <tsl/robin_map.h>

#include <optional>
#include <string>
#include <string_view>

#include "base/random.hpp"
#include "markov/input/labels.hpp"

namespace dist::formats {

// Numbers distinct labels in the order in which they are added.
//
// Looking labels up is most of the time that a large table takes, all of it in cache misses. So a
// short label is packed into an integer, which makes its bucket small and needs no other memory.
class LabelSet {
 public:
  Index add(std::string_view label) {
    if (const std::optional<Index> known = find(label)) return *known;
    if (is_short(label)) {
      short_.emplace(packed(label), list_.size());
    } else {
      long_.emplace(label, list_.size());
    }
    list_.push_back(label);
    return list_.size() - 1;
  }

  std::optional<Index> find(std::string_view label) const {
    return is_short(label) ? find_in(short_, packed(label)) : find_in(long_, label);
  }

  const LabelList& list() const { return list_; }

 private:
  struct Hash {
    std::size_t operator()(std::uint64_t key) const { return scramble(key); }
    std::size_t operator()(std::string_view key) const {
      return std::hash<std::string_view>{}(key);
    }
  };
  template <class Key>
  using Map = tsl::robin_map<Key, Index, Hash, std::equal_to<>,
                             typename Buffer<std::pair<Key, Index>>::allocator_type, true>;

  static bool is_short(std::string_view label) { return label.size() < sizeof(std::uint64_t); }
  static std::uint64_t packed(std::string_view label) {
    std::uint64_t key = label.size();
    for (const unsigned char byte : label) key = key << 8 | byte;
    return key;
  }
  static std::optional<Index> find_in(const auto& map, auto key) {
    const auto found = map.find(key);
    return found == map.end() ? std::nullopt : std::optional{found->second};
  }

  LabelList list_;
  Map<std::uint64_t> short_;
  Map<std::string> long_;
};

// Finds a range of states, or of actions, by the labels that a file gives them.
class NameIndex {
 public:
  NameIndex(const Names& names, Range range) : names_(names), range_(range) {
    for (Index i = 0; i < names.list.size(); ++i) labels_.add(names.list[i]);
  }

  // The position in the range. A label may have the apostrophe that a written table gave it.
  std::optional<Index> find(std::string_view label) const {
    if (names_.list.size() == 0) {
      const std::int64_t number = integer_label(label).value_or(-1);
      if (!range_.contains(number)) return std::nullopt;
      return static_cast<Index>(number - range_.begin);
    }
    const std::optional<Index> found = labels_.find(names_.spelling(label));
    return found || !label.starts_with('\'') ? found : labels_.find(label.substr(1));
  }

 private:
  const Names& names_;
  Range range_;
  LabelSet labels_;
};

}  // namespace dist::formats
