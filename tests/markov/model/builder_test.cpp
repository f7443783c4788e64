#include "markov/model/builder.hpp"

#include <stdexcept>

#include "support/catch.hpp"

TEST_CASE("a long build can be ended from outside") {
  constexpr dist::Index states = 5000;
  dist::markov::ModelBuilder builder(states, 0, {},
                                     {.pause = [] { throw std::runtime_error("stop"); }});
  const auto build = [&] {
    for (dist::Index state = 0; state < states; ++state) {
      builder.add_transition(state, 1);
      builder.end_row(0, 0);
      builder.end_state();
    }
  };
  CHECK_THROWS_WITH(build(), "stop");
}
