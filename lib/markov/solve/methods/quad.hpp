#pragma once

#include <cstdint>
#include <cstring>

namespace dist::markov {

// Four floats in one 16-byte register, which every processor has. Sweeps in four lanes are 1.3 to
// 1.6 times as fast as scalar ones, and the gathers of AVX-512 lose all of that again.
//
// This is the compiler's own vector type, and not Highway's. A sweep with Highway's gathers
// took 1.2 to 1.9 times as long under AVX2 (AMD Zen 3), and Highway 1.0 has no SSE2 target.
using Quad [[gnu::vector_size(16)]] = float;

inline Quad quad_of(float x) { return Quad{x, x, x, x}; }
inline Quad max(Quad a, Quad b) { return a > b ? a : b; }
inline Quad min(Quad a, Quad b) { return a < b ? a : b; }

inline Quad load_quad(const float* from) {
  Quad quad;
  std::memcpy(&quad, from, sizeof(quad));
  return quad;
}
inline Quad load_quad(const std::uint16_t* from) {
  using Shorts [[gnu::vector_size(16)]] = std::uint16_t;
  using Longs [[gnu::vector_size(16)]] = std::uint64_t;
  using Ints [[gnu::vector_size(16)]] = std::int32_t;
  std::uint64_t four = 0;
  std::memcpy(&four, from, sizeof(four));
  const Shorts widened = __builtin_shufflevector(reinterpret_cast<Shorts>(Longs{four, 0}), Shorts{},
                                                 0, 8, 1, 9, 2, 10, 3, 11);
  return __builtin_convertvector(reinterpret_cast<Ints>(widened), Quad);
}
inline void store_quad(float* to, Quad quad) { std::memcpy(to, &quad, sizeof(quad)); }

constexpr std::int64_t whole_quads(std::int64_t rows) { return (rows + 3) / 4 * 4; }

}  // namespace dist::markov
