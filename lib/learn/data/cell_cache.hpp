#pragma once

#include <cstdint>
#include <cstring>
#include <string_view>

#include "base/buffer.hpp"
#include "learn/data/census.hpp"

namespace dist::formats {

// Remembers what short cells of the categories stood for. It is direct-mapped, so the places of a
// whole row's cells are known at once and can be prefetched, which a general hash map cannot offer.
// In front of one, it about halves the time that a cell takes.
class CellCache {
 public:
  struct Meaning {
    std::uint32_t number;  // a key or a bucket
    CellKind kind;
  };

  // A cell of up to 16 bytes, exactly, with its column. The tag of a longer one is 0.
  struct Name {
    Name() = default;
    Name(std::string_view cell, std::size_t column) {
      const std::size_t size = cell.size();
      if (size > 16 || column >= 1 << 24) return;
      tag = static_cast<std::uint32_t>((column * 17 + size + 1) << kind_bits);
      // The two halves overlap, so that neither load needs a loop.
      if (size >= 8) {
        std::memcpy(&head, cell.data(), 8);
        std::memcpy(&tail, &cell[size - 8], 8);
      } else if (size >= 4) {
        std::memcpy(&head, cell.data(), 4);
        std::memcpy(&tail, &cell[size - 4], 4);
      } else if (size > 0) {
        const auto byte = [&](std::size_t i) { return static_cast<unsigned char>(cell[i]); };
        head = byte(0) | byte(size / 2) << 8 | byte(size - 1) << 16;
      }
    }

    std::uint64_t head = 0;
    std::uint64_t tail = 0;
    std::uint32_t tag = 0;
  };

  // Unless it is inlined, g++ takes the call for one that has no effect, and drops it.
  [[gnu::always_inline]] void prefetch(const Name& name) const {
    __builtin_prefetch(&slots_[place_of(name)]);
  }

  // Calls look_up() for a cell that it does not hold.
  template <class LookUp>
  Meaning meaning_of(const Name& name, const LookUp& look_up) {
    if (name.tag == 0) return look_up();
    const Slot& slot = slots_[place_of(name)];
    if (slot.head == name.head && slot.tail == name.tail && (slot.tag ^ name.tag) <= kind_mask) {
      return {slot.number, CellKind{static_cast<std::uint8_t>(slot.tag & kind_mask)}};
    }
    if (++misses_ > slots_.size() / 2 && bits_ < most_bits) {
      bits_ += 2;
      slots_.assign(std::size_t{1} << bits_, {});
    }
    const Meaning meaning = look_up();
    slots_[place_of(name)] = {name.head, name.tail,
                              name.tag | static_cast<std::uint32_t>(meaning.kind), meaning.number};
    return meaning;
  }

 private:
  static constexpr int kind_bits = 3;
  static constexpr std::uint32_t kind_mask = (1 << kind_bits) - 1;
  static constexpr int most_bits = 19;

  struct Slot {
    std::uint64_t head;
    std::uint64_t tail;
    std::uint32_t tag;  // the name's, with the kind in its lowest bits
    std::uint32_t number;
  };

  // Multiplicative hashing, with two odd constants of SplitMix64.
  std::size_t place_of(const Name& name) const {
    const std::uint64_t mixed = (name.head + name.tag) * 0xbf58476d1ce4e5b9 + name.tail;
    return (mixed ^ mixed >> 32) * 0x94d049bb133111eb >> (64 - bits_);
  }

  int bits_ = 9;
  Buffer<Slot> slots_ = Buffer<Slot>(std::size_t{1} << bits_, Slot{});
  std::size_t misses_ = 0;
};

}  // namespace dist::formats
