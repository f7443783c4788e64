#include "markov/model/builder.hpp"
#include "markov/solve/harness.hpp"
#include "parallel/collective/agree.hpp"
#include "support/catch.hpp"

namespace dist::markov::testing {
namespace {

// What each rank's call threw, or "nothing".
template <class Call>
std::vector<std::string> errors_on(int ranks, const Call& call) {
  const auto body = [&](Comm& comm) -> std::string {
    try {
      call(comm);
    } catch (const AgreedError& error) {
      return error.what();
    }
    return "nothing";
  };
  return run_ranks(ranks, body, {.strict = true});
}

bool all_contain(const std::vector<std::string>& errors, const std::string& words) {
  return std::ranges::all_of(errors, [&](const std::string& error) {
    return error == errors[0] && error.find(words) != std::string::npos;
  });
}

// Steps of up to two states round a ring.
Mdp ring_of(Index states, std::uint64_t seed) {
  Random random(seed);
  Mdp ring(states);
  for (Index s = 0; s < states; ++s) {
    for (const Index stride : {1, 2}) {
      ring[s].push_back(
          {random.uniform(), {{(s + stride) % states, 1}, {(s + states - 1) % states, 1}}});
    }
  }
  return ring;
}

}  // namespace

TEST_CASE(
    "a prepared solver solves a constant model again with other payoffs, signs and exchanges") {
  const int ranks = GENERATE(1, 9);
  const bool shared = GENERATE(false, true);
  const Mdp first = ring_of(90, 1), second = ring_of(90, 2);
  const Problem most{.objective = Sense::maximize, .discount = 0.9}, least{.discount = 0.9};
  bool unchanged = true;
  const Solution solution = joined(ranks, [&](Comm& comm) {
    const Model block = block_of_model(first, comm.rank(), ranks);
    const auto held = std::make_shared<const Model>(block);
    Solver solver = shared ? Solver(comm, held) : Solver(comm, block);
    solver.solve(most);
    solver.set_payoffs(block_of_model(second, comm.rank(), ranks).payoff);
    const Snapshot start{.table = solver.solve(most, {.exchange = ExchangeKind::ring}).table};
    if (held->payoff != block.payoff || held->next_state != block.next_state) unchanged = false;
    return solver.solve(least, {}, {}, start);
  });
  CHECK(unchanged);
  CHECK(solution.stop == Stop::converged);
  CHECK(largest_difference(solution.table.values, optimal_values(second, 0.9)) <=
        solution.error_bound);
}

TEST_CASE("bad input on one rank is refused on all") {
  struct Input {
    Model model;
    Problem problem{.discount = 0.9};
    Options options;
    Snapshot start;
  };
  const auto refuses = [](const std::string& words, void (*spoil)(Input&)) {
    return all_contain(errors_on(3,
                                 [&](Comm& comm) {
                                   Input in{block_of_model(ring_of(9, 1), comm.rank(), 3)};
                                   if (comm.rank() == 1) spoil(in);
                                   solve(comm, in.model, in.problem, in.options, {}, in.start);
                                 }),
                       words);
  };
  CHECK(refuses("nothing", [](Input&) {}));
  CHECK(refuses("out of range", [](Input& in) { in.model.next_state.back() = 9; }));
  CHECK(refuses("sum to 1", [](Input& in) { in.model.probability[0] = 0.4; }));
  CHECK(refuses("not finite", [](Input& in) { in.model.payoff[0] = std::nan(""); }));
  CHECK(refuses("no action", [](Input& in) { in.model.first_row[1] = 0; }));
  CHECK(refuses("rank order", [](Input& in) { in.model.first_state = 0; }));
  CHECK(refuses("below 1", [](Input& in) { in.problem.discount = 1; }));
  CHECK(refuses("differ", [](Input& in) { in.problem.discount = 0.5; }));
  CHECK(refuses("horizon", [](Input& in) { in.problem.criterion = Criterion::finite; }));
  CHECK(refuses("tolerance", [](Input& in) { in.options.tolerance = std::nan(""); }));
  CHECK(refuses("comm_period", [](Input& in) { in.options.comm_period = 0; }));
  CHECK(all_contain(errors_on(1,
                              [](Comm& comm) {
                                solve(comm, block_of_model(ring_of(9, 1), 0, 1), {.discount = 0.9},
                                      {}, {}, {.table = {1, {1.0}}});
                              }),
                    "one value for each state"));
}

TEST_CASE("a hook that throws on one rank ends the solve on all") {
  const int which = GENERATE(range(0, 4));
  const auto errors = errors_on(3, [&](Comm& comm) {
    const auto fail = [&](int hook) {
      if (hook == which && comm.rank() == 2) throw std::runtime_error("from a hook");
      return Demand::checkpoint;
    };
    const Hooks hooks{[&](const IterationEvent&) { fail(0); }, [&](std::string_view) { fail(1); },
                      [&] { return fail(2); }, [&](const Snapshot&) { fail(3); }};
    solve(comm, block_of_model(ring_of(9, 1), comm.rank(), 3), {.discount = 0.9}, {}, hooks);
  });
  CHECK(all_contain(errors, "from a hook"));
}

TEST_CASE("a run can stop within any phase, and goes on from what it saved") {
  const int stop_at = GENERATE(1, 2, 3, 5, 8, 13, 21, 34, 55, 89);
  const Problem problem =
      GENERATE(Problem{.discount = 0.999}, Problem{.criterion = Criterion::total});
  const Options options{.thresholds = lowered(stop_at % 3)};
  CAPTURE(stop_at, problem.criterion);
  Mdp whole = ring_of(60, 3);
  whole[0] = {{0, {{0, 1}}}};
  int polls = 0;
  const Solution resumed = joined(2, [&](Comm& comm) {
    Snapshot saved;
    const Hooks hooks{.poll =
                          [&] {
                            return comm.rank() == 1 && ++polls == stop_at
                                       ? Demand::checkpoint_and_stop
                                       : Demand::carry_on;
                          },
                      .save = [&](const Snapshot& snapshot) { saved = snapshot; }};
    Solver solver(comm, block_of_model(whole, comm.rank(), 2));
    const Solution first = solver.solve(problem, options, hooks);
    return first.stop == Stop::interrupted ? solver.solve(problem, options, {}, saved) : first;
  });
  CHECK(polls <= stop_at);
  CHECK(resumed.stop == Stop::converged);
  CHECK(largest_difference(resumed.table.values,
                           optimal_values(whole, std::min<Exact>(problem.discount, 1 - 1e-15L))) <=
        resumed.error_bound + 1e-9);
}

TEST_CASE("a model whose rows are shared has the answer of one whose rows are not") {
  const auto settings = settings_for(GENERATE(0, 1, 2, 3, 4, 8, 10, 11));
  const int ranks = settings.first;
  const Options& options = settings.second;
  const Problem problem = GENERATE(Problem{.discount = 0.9}, Problem{.criterion = Criterion::total},
                                   Problem{.criterion = Criterion::average});
  // The next state depends only on the choice, and state 0 is a goal.
  Mdp whole(120);
  Random random(7);
  for (Index s = 0; s < 120; ++s) {
    for (Index choice = 1; choice < 119; ++choice) {
      whole[s].push_back({random.uniform(1, 9), {{0, 1}, {choice, 2}, {choice + 1, 1}}});
    }
  }
  whole[0] = {{0, {{0, 1}}}};

  bool is_shared = false;
  const Solution shared = joined(ranks, [&](Comm& comm) {
    const Model plain = block_of_model(whole, comm.rank(), ranks);
    ModelBuilder builder(120, plain.first_state, {}, {});
    for (Index state = 0; state < plain.states(); ++state) {
      for (const Index row : plain.rows_of(state)) {
        for (const Index k : plain.transitions_of(row)) {
          builder.add_transition(plain.next_state[k], plain.probability[k]);
        }
        builder.end_row(plain.action[row], plain.payoff[row]);
      }
      builder.end_state();
    }
    Model model = std::move(builder).finish();
    if (comm.rank() == 0) is_shared = !model.distribution.empty();
    return solve(comm, std::move(model), problem, options);
  });
  const Solution plain = solve_on(ranks, whole, problem, options);
  CHECK(is_shared);
  CHECK(shared.stop == Stop::converged);
  CHECK(shared.table.actions == plain.table.actions);
  CHECK(largest_difference(shared.table.values, plain.table.values) <= 1e-4);
}

}  // namespace dist::markov::testing
