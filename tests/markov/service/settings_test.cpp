#include "markov/service/settings.hpp"

#include <dist/solve.hpp>

#include "support/catch.hpp"

using namespace dist;
using problem::SolveFields;

TEST_CASE("public options become typed settings, with the checks of the flags") {
  const problem::Settings settings = SolveFields::read(
      {.discount = 0.1 + 0.2, .goal = {"a", "b"}, .method = "Gauss_Seidel", .comm_period = 3});
  CHECK(settings.discount == 0.1 + 0.2);
  CHECK(settings.goal == config::Words{"a", "b"});
  CHECK(settings.method == markov::Method::gauss_seidel);
  CHECK(settings.comm_period == 3);
  CHECK(settings.tolerance == markov::Options().tolerance);

  CHECK_THROWS_WITH(SolveFields::read({.discount = 2}), mentions("model.discount takes a number"));
  CHECK_THROWS_WITH(SolveFields::read({.comm_period = 1L << 40}), mentions("is too large"));
  CHECK_THROWS_WITH(SolveFields::read({.discount = 0.5, .discount_rate = 1}),
                    mentions("are both set"));
}

TEST_CASE("a key that does not suit the others is traced to where it was set") {
  problem::Settings settings;
  config::Schema schema;
  settings.declare(schema);
  schema.assign({{"model.discount", {{"0.5"}, false, "--discount"}},
                 {"model.horizon", {{"3"}, false, "e.toml:7"}}});
  CHECK_THROWS_WITH(settings.check_problem(), Catch::StartsWith("the discounted criterion has no"));
  CHECK_THROWS_WITH(schema.locate_errors([&] { settings.check_problem(); }),
                    Catch::StartsWith("e.toml:7: the discounted criterion has no"));
}
