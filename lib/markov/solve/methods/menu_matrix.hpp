#pragma once

#include "markov/model/block.hpp"
#include "markov/solve/bellman/expectation.hpp"
#include "markov/solve/methods/quad.hpp"

namespace dist::markov {

// A policy's matrix where rows are implicit: one distribution for each state. It multiplies as a
// QuadMatrix does, whose rows sum to `scale`.
class MenuMatrix {
 public:
  MenuMatrix(const Block& block, float scale)
      : block_(block),
        scale_(scale),
        expectation_(block.implicit->menus->shock()),
        distribution_(whole_quads(block.states()), Menus::none) {}

  void set_row(Index state, Index row) {
    distribution_[state] =
        block_.implicit->menus->distribution(state, row - block_.first_row[state]);
  }

  template <class Use>
  void for_each_quad(const float* x, const Use& use, Indices quads) {
    const float* expected = expectation_.of({x, x + block_.slots.count}).data();
    const float* own = x + block_.slots.first_own;
    const Index states = block_.states();
    const auto product = [&, distribution = distribution_.data()](Index state) {
      if (distribution[state] != Menus::none) [[likely]]
        return expected[distribution[state]];
      return state < states ? own[state] : 0.0F;
    };
    for (const Index quad : quads) {
      const Index at = 4 * quad;
      use(at, [&] {
        return scale_ * Quad{product(at), product(at + 1), product(at + 2), product(at + 3)};
      });
    }
  }

 private:
  const Block& block_;
  float scale_;
  Expectation<float> expectation_;
  Scratch<Index> distribution_;
};

}  // namespace dist::markov
