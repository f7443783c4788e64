#include <dist/dist.hpp>

#include "support/catch.hpp"

namespace {

// State s pays s to stay, or 3 to go to state 0.
void fill_ladder(dist::Block& block) {
  for (auto state = static_cast<std::int32_t>(block.first()); state < block.last(); ++state) {
    block.add(state, 0, state, std::array{state}, std::array{1.0});
    block.add(state, 1, 3, std::array{0}, std::array{1.0});
  }
}

template <class Result>
std::vector<Result> on_each(int ranks,
                            const std::function<Result(const dist::Communicator&)>& body) {
  std::vector<Result> results(ranks);
  dist::on_threads(ranks,
                   [&](const dist::Communicator& comm) { results[comm.rank()] = body(comm); });
  return results;
}

}  // namespace

TEST_CASE("every rank gets the whole solution of a model that was built in blocks") {
  using Numbers = std::vector<double>;
  for (const Numbers& values : on_each<Numbers>(GENERATE(1, 3, 6), [](const auto& comm) {
         const auto model = dist::Model::from_blocks(4, fill_ladder, {}, comm);
         return dist::solve(model, {.discount = 0.5, .tolerance = 1e-12}).values();
       })) {
    CHECK_THAT(values, Catch::Matchers::Approx(Numbers{0, 2, 3, 3}).margin(1e-9));
  }
}

TEST_CASE("a choice and a shock give the same ladder, also where a rank has no state") {
  using Numbers = std::vector<double>;
  const std::vector<std::int64_t> starts{0, 1, 2};
  const std::vector<std::int32_t> columns{0, 1};
  const Numbers ones{1, 1};
  const dist::Shock identity{starts, columns, ones, 2};
  for (const Numbers& values : on_each<Numbers>(GENERATE(1, 3, 6), [&](const auto& comm) {
         const auto model = dist::Model::from_shocks(
             2, [](std::int64_t state, int action) { return action == 0 ? state : 0; },
             std::array{identity, identity},
             [](std::int64_t state, int action) {
               return action == 0 ? static_cast<double>(state) : 3;
             },
             {}, comm);
         return dist::solve(model, {.discount = 0.5, .tolerance = 1e-12}).values();
       })) {
    CHECK_THAT(values, Catch::Matchers::Approx(Numbers{0, 2, 3, 3}).margin(1e-9));
  }
}

TEST_CASE("an exception on one rank ends the call on all, and stays itself on its own") {
  const auto seen = on_each<std::string>(3, [](const dist::Communicator& comm) -> std::string {
    try {
      dist::Model::from_blocks(
          9,
          [&](dist::Block& block) {
            comm.rank() == 1 ? throw std::range_error("mine") : fill_ladder(block);
          },
          {}, comm);
    } catch (const std::range_error&) {
      return "own";
    } catch (const dist::Failure& failure) {
      return failure.what();
    }
    return "";
  });
  CHECK(seen == std::vector<std::string>{"mine", "own", "mine"});
}

TEST_CASE("each kind of failure has its own type") {
  const dist::Model model = dist::Model::from_blocks(4, fill_ladder);
  CHECK_THROWS_AS(dist::solve(model, {}), dist::BadInput);
  CHECK_THROWS_AS(dist::solve(model, {.discount = 0.9, .tolerance = 1e-300}), dist::NotConverged);
  CHECK_THROWS_AS(dist::solve(model, {.discount = 0.9,
                                      .method = "value-iteration",
                                      .should_stop = [] { return true; }}),
                  dist::Interrupted);
  const auto backwards = [](dist::Block& block) {
    block.add(1, 0, 0, std::array{0}, std::array{1.0});
  };
  CHECK_THROWS_WITH(dist::Model::from_blocks(2, backwards), mentions("state 0 has no action"));
}

TEST_CASE("a model refuses to outlive its threads' communicator") {
  std::optional<dist::Model> model;
  dist::on_threads(
      1, [&](const auto& comm) { model = dist::Model::from_blocks(4, fill_ladder, {}, comm); });
  CHECK_THROWS_WITH(dist::solve(*model, {.discount = 0.5}), mentions("communicator ended"));
}

TEST_CASE("the collectives fold in rank order") {
  const auto rows = on_each<std::vector<int>>(3, [](const dist::Communicator& comm) {
    struct Digits {
      int value, scale;
    };
    const auto join = [](Digits a, Digits b) {
      return Digits{a.value * b.scale + b.value, a.scale * b.scale};
    };
    std::array<Digits, 1> all{{{comm.rank() + 1, 10}}}, upto = all, before = all;
    comm.allreduce(std::span(all), join);
    comm.scan(std::span(upto), join);
    comm.exscan(std::span(before), {9, 10}, join);
    std::array sum{comm.rank() + 0.5};
    comm.allreduce(std::span(sum));
    std::array root{comm.rank()};
    comm.broadcast(std::span(root), 2);
    comm.barrier();
    const std::vector<int> mine(comm.rank(), comm.rank());
    std::vector<int> row = comm.allgather(std::span(mine));
    row.insert(row.end(), {all[0].value, upto[0].value, before[0].value,
                           static_cast<int>(2 * sum[0]), root[0]});
    return row;
  });
  CHECK(rows[1] == std::vector{1, 2, 2, 123, 12, 91, 9, 2});
}

TEST_CASE("a horizon that cannot fit in memory is refused, with the model's size") {
  const dist::Model model = dist::Model::from_blocks(100'000, fill_ladder);
  CHECK_THROWS_WITH(dist::solve(model, {.criterion = "finite", .horizon = 1'000'000}),
                    mentions("a model of 100,000 states, over 1,000,000 stages"));
}

TEST_CASE("options that are bad or different on one rank are refused on all") {
  const auto [odd, cause] = GENERATE(
      std::pair{dist::SolveOptions{.discount = 0.9}, "options differ between rank 0 and rank 1"},
      std::pair{dist::SolveOptions{.discount = 0.5, .ranks = 2}, "ranks starts threads"});
  const auto message = [&other = odd](const dist::Communicator& comm) -> std::string {
    const auto model = dist::Model::from_blocks(4, fill_ladder, {}, comm);
    try {
      dist::solve(model, comm.rank() == 1 ? other : dist::SolveOptions{.discount = 0.5});
    } catch (const dist::BadInput& error) {
      return error.what();
    }
    return "";
  };
  for (const std::string& seen : on_each<std::string>(3, message))
    CHECK_THAT(seen, mentions(cause));
}

TEST_CASE("a rank with no rows gets the fit, and its warnings") {
  const std::vector<double> values{0, 1, 2, 3, 4, 5}, labels{0, 0, 1, 1, 2, 2};
  const dist::Features rows{.width = 1, .values = values};
  const dist::TrainOptions options{.l2 = 0.1, .tolerance = 1e-9, .standardize = true};
  const double optimum = dist::train(rows, labels, options).objective;
  for (const dist::Fit& fit : on_each<dist::Fit>(2, [&](const dist::Communicator& comm) {
         return comm.rank() == 0 ? dist::train({}, {}, options, comm)
                                 : dist::train(rows, labels, options, comm);
       })) {
    CHECK(fit.objective == Approx(optimum));
    REQUIRE(fit.warnings.size() == 1);
    CHECK_THAT(fit.warnings[0], mentions("taken as 3 classes"));
  }
}

TEST_CASE("a solution comes back from its bytes, unless they are damaged") {
  const dist::Solution best =
      dist::solve(dist::Model::from_blocks(4, fill_ladder), {.discount = 0.5});
  std::string bytes = best.to_bytes();
  CHECK(dist::Solution::from_bytes(bytes).q_values() == best.q_values());
  CHECK_THROWS_AS(dist::Model::from_bytes(bytes), dist::BadInput);
  CHECK_THROWS_AS(dist::Solution::from_bytes(bytes.substr(0, 20)), dist::BadInput);
  bytes[bytes.size() / 2] ^= 1;
  CHECK_THROWS_AS(dist::Solution::from_bytes(bytes), dist::BadInput);
}
