#include "markov/service/properties.hpp"

#include "parallel/collective/allgather.hpp"
#include "parallel/comm/threads.hpp"
#include "support/catch.hpp"
#include "support/scratch.hpp"

using namespace dist;

namespace {

// A fair walk between 0 and 4, which reaches 4 from x with the probability x / 4.
problem::Settings ask_of_walk(const ScratchFolder& scratch, std::vector<std::string> properties) {
  problem::Settings settings;
  settings.path = scratch.write("walk.prism",
                                "dtmc module walk x : [0..4] init 1;\n"
                                "[] x>0 & x<4 -> 0.5 : (x'=x-1) + 0.5 : (x'=x+1);\n"
                                "[] x=0 | x=4 -> true; endmodule\n");
  settings.property = std::move(properties);
  return settings;
}

}  // namespace

TEST_CASE("properties go on from the answers that were finished") {
  const ScratchFolder scratch;
  const problem::Settings settings = ask_of_walk(scratch, {"P=? [ F x=4 ]", "P=? [ F x=0 ]"});
  const auto results = run_ranks(GENERATE(1, 3), [&](Comm& comm) {
    std::vector<double> snapshot;
    problem::Properties first(comm, settings);
    first.build();
    first.answer({}, [&] { snapshot = first.is_finished() ? snapshot : first.snapshot(); });

    problem::Properties second(comm, settings);
    second.resume(snapshot, {});
    second.build();
    int answered = 0;
    second.answer({}, [&] { ++answered; });
    return std::pair{answered, second.answers()};
  });
  for (const auto& [answered, answers] : results) {
    CHECK(answered == 1);
    REQUIRE(answers.size() == 2);
    CHECK(answers[0].value.value_or(0) == Approx(0.25));
    CHECK(answers[1].value.value_or(0) == Approx(0.75));
  }
}

TEST_CASE("a property that is refused keeps its place among the answers") {
  const ScratchFolder scratch;
  const problem::Settings settings =
      ask_of_walk(scratch, {"P=? [ G (x=3 => F x=4) ]", "filter(state, x, x>0)", "P=? [ F x=0 ]"});
  const auto results = run_ranks(GENERATE(1, 3), [&](Comm& comm) {
    problem::Properties properties(comm, settings);
    properties.build();
    properties.answer();
    return std::pair{properties.shortfall(), properties.answers()};
  });
  for (const auto& [shortfall, answers] : results) {
    CHECK_THAT(shortfall, mentions("and 1 more") && mentions("LTL"));
    CHECK(!answers.at(1).value);
    CHECK(answers.at(2).value.value_or(0) == Approx(0.75));
  }
}

TEST_CASE("one property has a value in each state, in the order of the variables") {
  const ScratchFolder scratch;
  problem::Settings settings = ask_of_walk(scratch, {"P=? [ F x=4 ]"});
  settings.solution = true;
  const auto values = run_ranks(GENERATE(1, 3), [&](Comm& comm) {
    problem::Properties properties(comm, settings);
    properties.build();
    properties.answer();
    const markov::PolicyTable table = properties.solution();
    std::vector<double> own(table.lines.size());
    std::ranges::transform(table.lines, own.begin(), &markov::PolicyTable::Line::value);
    return allgather_joined(comm, own);
  });
  CHECK_THAT(values[0], Catch::Matchers::Approx(std::vector{0.0, 0.25, 0.5, 0.75, 1.0}));
}
