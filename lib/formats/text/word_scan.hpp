#pragma once

// Finds and converts the words of a text many bytes at a time, with no branch on their lengths
// (Langdale and Lemire, "Parsing gigabytes of JSON per second"; Lemire, "Number parsing at a
// gigabyte per second").

#include <bit>
#include <cstdint>
#include <cstring>
#include <string_view>
#include <utility>

#ifdef __SSE2__
#include <emmintrin.h>
#endif

#include "base/array.hpp"

namespace dist::formats {

static_assert(std::endian::native == std::endian::little);
inline constexpr std::uint64_t one_in_each_byte = 0x0101'0101'0101'0101;

// Eight bytes, in which a digit has become its value.
inline std::uint64_t digits_at(const char* at) {
  std::uint64_t bytes = 0;
  std::memcpy(&bytes, at, 8);
  return bytes ^ '0' * one_in_each_byte;
}

// Its lowest bit is in the first byte that is no digit.
inline std::uint64_t non_digits(std::uint64_t bytes) {
  return ((bytes + (0x80 - 10) * one_in_each_byte) | bytes) & 0x80 * one_in_each_byte;
}

inline int leading_digits(std::uint64_t bytes) { return std::countr_zero(non_digits(bytes)) / 8; }

// What eight digits spell.
inline std::uint32_t number_of_digits(std::uint64_t digits) {
  digits = (digits * (10 << 8 | 1) >> 8) & 0x00FF'00FF'00FF'00FF;
  digits = (digits * (100 << 16 | 1) >> 16) & 0x0000'FFFF'0000'FFFF;
  return digits * (std::uint64_t{10'000} << 32 | 1) >> 32;
}

inline std::pair<std::uint32_t, std::uint32_t> numbers_of_digits(std::uint64_t first,
                                                                 std::uint64_t second) {
#ifdef __SSE2__
  __m128i both =
      _mm_set_epi64x(static_cast<std::int64_t>(second), static_cast<std::int64_t>(first));
  both = _mm_srli_epi16(_mm_mullo_epi16(both, _mm_set1_epi16(10 << 8 | 1)), 8);
  both = _mm_madd_epi16(both, _mm_set1_epi32(1 << 16 | 100));
  both = _mm_madd_epi16(_mm_packs_epi32(both, both), _mm_set1_epi32(1 << 16 | 10'000));
  const auto numbers = static_cast<std::uint64_t>(_mm_cvtsi128_si64(both));
  return {static_cast<std::uint32_t>(numbers), numbers >> 32};
#else
  return {number_of_digits(first), number_of_digits(second)};
#endif
}

// The places of a text's spaces and newlines, for a reader that only moves forward.
class WordBreaks {
 public:
  void find_in(std::string_view text) {
    places_.resize(text.size() + 1);  // its pages are touched only as far as they are filled
    const char** place = places_.data();
    const char* at = text.data();
    const char* const end = at + text.size();
    for (; end - at >= 64; at += 64) {
      std::uint64_t found = breaks_in_64(at);
      // Five at a time, with or without a break, as their count would be mispredicted.
      do {
#pragma GCC unroll 5
        for (int k = 0; k < 5; ++k) {
          *place = at + __builtin_ctzll(found | std::uint64_t{1} << 63);
          place += found != 0;
          found &= found - 1;
        }
      } while (found != 0);
    }
    for (; at != end; ++at) {
      if (is_break(*at)) *place++ = at;
    }
    next_ = places_.data();
  }

  // The first at or after `at`, which must exist. The later ones follow it.
  const char* const* from(const char* at) {
    while (*next_ < at) ++next_;
    return next_;
  }
  void skip_to(const char* const* place) { next_ = place; }

 private:
  static bool is_break(char c) { return c == ' ' || c == '\n'; }

  static std::uint64_t breaks_in_64(const char* at) {
    std::uint64_t found = 0;
#ifdef __SSE2__
#pragma GCC unroll 4
    for (int k = 0; k < 64; k += 16) {
      const __m128i bytes = _mm_loadu_si128(reinterpret_cast<const __m128i*>(at + k));
      const __m128i breaks = _mm_or_si128(_mm_cmpeq_epi8(bytes, _mm_set1_epi8(' ')),
                                          _mm_cmpeq_epi8(bytes, _mm_set1_epi8('\n')));
      found |= static_cast<std::uint64_t>(_mm_movemask_epi8(breaks)) << k;
    }
#else
    for (int k = 0; k < 64; ++k) found |= std::uint64_t{is_break(at[k])} << k;
#endif
    return found;
  }

  Array<const char*> places_;
  const char* const* next_ = nullptr;
};

}  // namespace dist::formats
