#include <dist/dist.hpp>

#include "support/catch.hpp"
#include "support/scratch.hpp"

namespace {

// It reaches N from x with the probability x / N.
constexpr const char* fair_walk =
    "dtmc const int N; module walk x : [0..N] init 1;\n"
    "[] x>0 & x<N -> 0.5 : (x'=x-1) + 0.5 : (x'=x+1); [] x=0 | x=N -> true; endmodule\n"
    "rewards x>0 & x<N : 1; endrewards\n";

}  // namespace

TEST_CASE("check answers one property or several, of a text") {
  const dist::CheckOptions options{.constants = {{"N", "4"}}, .ranks = GENERATE(1, 3)};
  const dist::Answer one = dist::check(fair_walk, "P=? [ F x=N ]", options);
  CHECK((one.lower <= 0.25 && 0.25 <= one.upper && one.value == Approx(0.25)));
  CHECK_THROWS_AS(one.variable("x"), dist::BadInput);
  const auto both = dist::check(fair_walk, {"R=? [ C ]", "P>0.5 [ F x=0 ]"}, options);
  CHECK(both.at(0).value == Approx(3));
  CHECK((both.at(1).type == dist::Answer::Type::boolean && both[1].value == 1));
  CHECK_THROWS_AS(dist::check(fair_walk, "P=? [ F y=0 ]", options), dist::BadInput);
}

TEST_CASE("every rank of a communicator gets the whole answer, or the same refusal") {
  const ScratchFolder scratch;
  const std::string path = scratch.write("walk.pm", fair_walk);
  const int ranks = GENERATE(1, 2, 7);
  std::vector<dist::Answer> answers(ranks);
  std::vector<double> initial_values(ranks);
  std::vector<int> refusals(ranks);
  dist::on_threads(ranks, [&](const dist::Communicator& comm) {
    try {
      dist::check(path, "x=1", {.constants = {{"N", comm.rank() == 1 ? "5" : "4"}}}, comm);
    } catch (const dist::BadInput&) {
      ++refusals[comm.rank()];
    }
    answers[comm.rank()] =
        dist::check(path, "P=? [ F x=N ]", {.constants = {{"N", "4"}}, .states = true}, comm);
    const dist::Model model = dist::Model::read(path, {{"constants.N", "4"}}, comm);
    initial_values[comm.rank()] = dist::solve(model, {.criterion = "total"}).value().value_or(0);
  });
  for (int rank = 0; rank < ranks; ++rank) {
    CHECK(refusals[rank] == (ranks > 1 ? 1 : 0));
    CHECK_THAT(answers[rank].values,
               Catch::Matchers::Approx(std::vector{0.0, 0.25, 0.5, 0.75, 1.0}));
    CHECK(answers[rank].variable("x") == std::vector<std::int64_t>{0, 1, 2, 3, 4});
    CHECK(initial_values[rank] == Approx(3));
  }
}
