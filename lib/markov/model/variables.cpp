#include "markov/model/variables.hpp"

#include <bit>
#include <numeric>

#include "base/buffer.hpp"

namespace dist::markov {

// A radix sort, which skips the bits that all states share.
std::vector<Index> sorted_order(std::span<const Word> states, int words) {
  const std::size_t count = states.size() / words;
  const int digit_bits = count < 4096 ? 4 : 11;
  const Word digits = Word{1} << digit_bits;
  std::vector<Index> order(count), other(count), starts;
  std::iota(order.begin(), order.end(), 0);
  Buffer<Word> keys(count), other_keys(count);
  for (int word = words; word-- > 0;) {
    Word varying = 0;
    for (std::size_t k = 0; k < count; ++k) {
      keys[k] = states[std::size_t{1} * order[k] * words + word];
      varying |= keys[k] ^ keys[0];
    }
    while (varying != 0 && !std::ranges::is_sorted(keys)) {
      const int shift = std::countr_zero(varying);
      varying &= ~((digits - 1) << shift);
      starts.assign(digits, 0);
      for (const Word key : keys) ++starts[key >> shift & (digits - 1)];
      std::exclusive_scan(starts.begin(), starts.end(), starts.begin(), 0);
      for (std::size_t k = 0; k < count; ++k) {
        const Index place = starts[keys[k] >> shift & (digits - 1)]++;
        other_keys[place] = keys[k];
        other[place] = order[k];
      }
      keys.swap(other_keys);
      order.swap(other);
    }
  }
  return order;
}

}  // namespace dist::markov
