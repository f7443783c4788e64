#include "markov/transform/quotient.hpp"

#include "parallel/comm/threads.hpp"
#include "support/catch.hpp"

namespace dist::markov {
namespace {

// A ring of free steps. From each of its states, action 1 leaves for the last state, at a cost that
// is least in state 4.
Model ring(const Comm& comm) {
  constexpr Index size = 9;
  const Range own = block_of(size + 1, comm.rank(), comm.size());
  Model model;
  for (auto state = static_cast<Index>(own.begin); state < own.end; ++state) {
    model.add_transition(state == size ? size : (state + 1) % size, 1);
    model.end_row(0, 0);
    model.add_transition(size, 1);
    model.end_row(1, 1 + std::abs(state - 4));
    model.end_state();
  }
  return model;
}

TEST_CASE("a leader has the rows of its end component, whose members walk to the one it chooses") {
  const auto numbering = GENERATE(Numbering::ascending, Numbering::ghosts_last);
  const auto [actions, costs] = run_ranks(
      GENERATE(1, 2, 5),
      [&](Comm& comm) {
        Group group(comm);
        const Subdomain original(group, ring(comm), numbering);
        const EndComponents ends =
            find_end_components(original, [&](Index row) { return original.cost[row] == 0; });
        Quotient quotient(
            original, ends,
            [&](Index, Index row) {
              return ends.inside[row] ? Quotient::Fate::drop : Quotient::Fate::keep;
            },
            numbering);
        const Subdomain collapsed = quotient.take();
        const Array<double> carried = quotient.carry([&](Index row) { return original.cost[row]; });

        std::vector<Index> policy;
        std::vector<double> least;
        for (const Index state : collapsed.all_states()) {
          const auto [first, last] = collapsed.rows_of(state);
          policy.push_back(std::min_element(&carried[first], carried.data() + last) -
                           carried.data());
          least.push_back(collapsed.least_cost(state));
        }
        policy = quotient.lift(policy);
        for (Index& row : policy) row = original.action[row];
        return std::pair{allgather_joined(comm, policy), allgather_joined(comm, least)};
      },
      {.strict = true})[0];
  CHECK(actions == std::vector<Index>{0, 0, 0, 0, 1, 0, 0, 0, 0, 0});
  CHECK(std::ranges::count(costs, 1) == 1);
  CHECK(std::ranges::count(costs, 0) == 9);
}

}  // namespace
}  // namespace dist::markov
