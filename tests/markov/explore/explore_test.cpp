#include "markov/explore/explore.hpp"

#include "markov/explore/sorted.hpp"
#include "parallel/collective/agree.hpp"
#include "parallel/collective/allgather.hpp"
#include "parallel/comm/threads.hpp"
#include "support/catch.hpp"

namespace dist::markov {
namespace {

// The points (x, y) of a square. Action 1 goes right or up, and action 0 goes back to the origin.
// The far corner is terminal.
struct Square : System {
  static constexpr Word side = 40;
  Word fails_at = side;
  bool may_start_over = false;

  int words() const override { return 2; }
  bool start_over() override { return may_start_over; }
  void initial_states(const std::function<void(const Word*)>& add) override {
    add(std::array<Word, 2>{}.data());
  }
  void expand(const Word* state, Choices& choices) override {
    const Word x = state[0], y = state[1];
    if (x == fails_at) throw std::runtime_error("off the edge");
    if (x == side - 1 && y == side - 1) return;
    std::ranges::copy(std::array{std::min(x + 1, side - 1), y}, choices.add(0.25));
    std::ranges::copy(std::array{x, std::min(y + 1, side - 1)}, choices.add(0.75));
    choices.end_choice(1, std::array{static_cast<double>(x)});
    std::fill_n(choices.add(1), 2, 0);
    choices.end_choice(0, std::array{-1.0});
  }
};

TEST_CASE("the explored model is the same at any rank count") {
  const int ranks = GENERATE(1, 2, 5);
  const bool may_start_over = GENERATE(false, true);
  constexpr Index side = Square::side;
  const auto blocks = run_ranks(ranks,
                                [&](Comm& comm) {
                                  Square square;
                                  square.may_start_over = may_start_over;
                                  Space space = explore(comm, square, {.least_shared = 4});
                                  const SortedStates sorted(comm, space);
                                  return to_model(comm, std::move(space), sorted, {});
                                },
                                {.strict = true});

  Index state = 0;
  for (const Model& block : blocks) {
    CHECK(block.total_states == side * side);
    CHECK(block.states() < 2 * side * side / ranks);
    for (Index own = 0; own < block.states(); ++own, ++state) {
      const Index row = block.first_row[own];
      if (state == side * side - 1) {
        CHECK(block.action[row] == no_action);
      } else if (state / side < side - 1 && state % side < side - 1) {
        const Index k = block.first_transition[row + 1];
        REQUIRE(std::tuple{block.payoff[row + 1], block.next_state[k], block.probability[k],
                           block.next_state[k + 1]} ==
                std::tuple{state / side, state + 1, 0.75, state + side});
      }
    }
  }
  CHECK(state == side * side);
}

// A ring of `length` states, in each of `lanes` that the first step chooses.
struct Lanes : System {
  Word lanes, length;

  Lanes(Word count, Word states) : lanes(count), length(states) {}
  int words() const override { return 1; }
  bool start_over() override { return true; }
  void initial_states(const std::function<void(const Word*)>& add) override {
    add(std::array{Word{1} << 40}.data());
  }
  void expand(const Word* state, Choices& choices) override {
    if (*state >> 40 == 0)
      *choices.add(1) = (*state >> 20 << 20) + (*state + 1) % (1 << 20) % length;
    for (Word lane = 0; lane < lanes && *state >> 40 != 0; ++lane)
      *choices.add(1.0 / static_cast<double>(lanes)) = lane << 20;
    choices.end_choice(0, std::array{0.0});
  }
};

TEST_CASE("a narrow model stays on one rank, and a wide one is cut where few transitions cross") {
  const Word lanes = GENERATE(1, 512);
  const auto shares = run_ranks(4, [&](Comm& comm) {
    Lanes system(lanes, 102'400 / lanes);
    const Space space = explore(comm, system);
    return std::pair{space.graph.states(), space.graph.slots.count - space.graph.states()};
  });
  for (int rank = 0; const auto& [states, ghosts] : shares) {
    if (lanes == 1) CHECK(states == (rank++ == 0 ? 102'401 : 0));
    if (lanes > 1) CHECK(states == Approx(25'600).epsilon(0.3));
    CHECK(ghosts <= states / 10);  // a hash of all bits gives three for every four
  }
}

TEST_CASE("a successor function that throws stops every rank") {
  const auto stopped = run_ranks(3, [](Comm& comm) {
    Square square;
    square.fails_at = 7;
    try {
      explore(comm, square);
    } catch (const AgreedError& error) {
      return std::string(error.what());
    }
    return std::string();
  });
  for (const std::string& message : stopped) CHECK(message.find("off the edge") != message.npos);
}

TEST_CASE("a search that would outgrow memory is refused") {
  Comm comm = solo_comm();
  Square square;
  CHECK_THROWS_WITH(explore(comm, square, {.later_memory = 1e12}), mentions("outgrows"));
}

}  // namespace
}  // namespace dist::markov
