#pragma once

#include <cstdint>
#include <cstring>

namespace dist::mdp {

// Four numbers side by side. Filling them by scalar loads was measured faster than the gather
// instructions of wider vectors, and it needs nothing that a processor could lack.
template <class Real>
struct Quad {
  using Half [[gnu::vector_size(16)]] = Real;
  static constexpr int halves = 4 * sizeof(Real) / sizeof(Half);
  Half part[halves];

  static Quad all(Real x) { return of(x, x, x, x); }
  static Quad of(Real a, Real b, Real c, Real d) {
    if constexpr (halves == 1) {
      return {{Half{a, b, c, d}}};
    } else {
      return {{Half{a, b}, Half{c, d}}};
    }
  }
  static Quad load(const Real* from) {
    Quad quad;
    std::memcpy(&quad, from, sizeof(Quad));
    return quad;
  }
  static Quad load(const std::uint16_t* from) {
    using Shorts [[gnu::vector_size(16)]] = std::uint16_t;
    using Longs [[gnu::vector_size(16)]] = std::uint64_t;
    using Ints [[gnu::vector_size(16)]] = std::int32_t;
    std::uint64_t four = 0;
    std::memcpy(&four, from, sizeof(four));
    const Shorts widened = __builtin_shufflevector(reinterpret_cast<Shorts>(Longs{four, 0}),
                                                   Shorts{}, 0, 8, 1, 9, 2, 10, 3, 11);
    return {{__builtin_convertvector(reinterpret_cast<Ints>(widened), Half)}};
  }
  void store(Real* to) const { std::memcpy(to, this, sizeof(Quad)); }

  template <class Op>
  static Quad each(Quad a, Quad b, Op op) {
    a.part[0] = op(a.part[0], b.part[0]);
    if constexpr (halves == 2) a.part[1] = op(a.part[1], b.part[1]);
    return a;
  }
  friend Quad operator+(Quad a, Quad b) {
    return each(a, b, [](Half x, Half y) { return x + y; });
  }
  friend Quad operator-(Quad a, Quad b) {
    return each(a, b, [](Half x, Half y) { return x - y; });
  }
  friend Quad operator*(Quad a, Quad b) {
    return each(a, b, [](Half x, Half y) { return x * y; });
  }
  friend Quad operator/(Quad a, Quad b) {
    return each(a, b, [](Half x, Half y) { return x / y; });
  }
  friend Quad max(Quad a, Quad b) {
    return each(a, b, [](Half x, Half y) { return x > y ? x : y; });
  }
};

constexpr std::int64_t whole_quads(std::int64_t rows) { return (rows + 3) / 4 * 4; }

}  // namespace dist::mdp
