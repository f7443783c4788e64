#include <fmt/core.h>

#include <dist/dist.hpp>
#include <utility>

#include "support/catch.hpp"
#include "support/scratch.hpp"

namespace {

using Doubles = std::vector<double>;

// Action 2 stays, and action 7 goes to the other state.
constexpr std::string_view two_rooms =
    "state,action,next_state,probability,cost\n"
    "0,2,0,1,1\n"
    "0,7,1,1,4\n"
    "1,2,1,1,6\n"
    "1,7,0,1,2\n";

// Noisy rows of y = 2a - b + 1, as arrays and as a table.
struct Plane {
  Plane() {
    for (int row = 0; row < 60; ++row) {
      const double a = row % 7, b = row % 5, y = 2 * a - b + 1 + (row % 3 - 1) * 0.25;
      values.insert(values.end(), {a, b});
      labels.push_back(y);
      table += fmt::format("row {};{};{};{}\n", row, a, b, y);
    }
  }

  dist::Features rows() const { return {.width = 2, .values = values}; }
  dist::TrainingFiles files() const {
    return {.paths = {scratch.write("plane.csv", table)},
            .keys = {{"label", "y"}, {"ignore", "id"}},
            .out = scratch.path("model")};
  }

  Doubles values, labels;
  std::string table = "id;a;b;y\n";
  ScratchFolder scratch;
};

dist::TrainOptions least_squares() {
  return {.loss = "squared", .l2 = 0.01, .tolerance = 1e-9, .standardize = false};
}

}  // namespace

TEST_CASE("a file's actions keep their numbers, in a solution and in a given policy") {
  const ScratchFolder scratch;
  const dist::Model model = dist::Model::read(scratch.write("rooms.csv", two_rooms));
  const dist::SolveOptions options{.discount = 0.5, .tolerance = 1e-12, .ranks = GENERATE(1, 2)};
  const dist::Solution best = dist::solve(model, options);
  CHECK(best.policy() == std::vector{2, 7});
  const Doubles q = best.q_values();
  REQUIRE(q.size() == 16);
  CHECK_THAT((Doubles{q[2], q[7], q[10], q[15]}), Catch::Matchers::Approx(Doubles{2, 5.5, 7.5, 3}));
  CHECK_THAT(dist::evaluate(model, std::array{7, 2}, options).values(),
             Catch::Matchers::Approx(Doubles{10, 12}));
  CHECK_THROWS_WITH(dist::evaluate(model, std::array{7, 3}, options), mentions("action 3"));
}

TEST_CASE("a policy and the starting values can come from files") {
  const ScratchFolder scratch;
  const dist::Model model = dist::Model::read(scratch.write("rooms.csv", two_rooms));
  dist::SolveOptions options{.discount = 0.5, .method = "value-iteration", .tolerance = 1e-12};
  const std::int64_t cold = dist::solve(model, options).iterations();
  options.init_file = scratch.write("values.csv", "state,value\n1,3\n0,2\n");
  CHECK(dist::solve(model, options).iterations() < cold);

  const dist::SolveOptions given{
      .discount = 0.5, .policy_file = scratch.write("policy.csv", "state,action\n1,2\n0,7\n")};
  CHECK_THAT(dist::solve(model, given).values(), Catch::Matchers::Approx(Doubles{10, 12}));
  CHECK_THROWS_WITH(dist::evaluate(model, std::array{2, 2}, given),
                    mentions("both as an array and as a file"));
}

TEST_CASE("training on a table saves the model that the same rows give as arrays") {
  const Plane plane;
  dist::TrainOptions options = least_squares();
  options.folds = 3;
  const dist::Fit fit = dist::train(plane.rows(), plane.labels, options);

  options.ranks = GENERATE(1, 3);
  const dist::TrainingFiles files = plane.files();
  const dist::Trained trained = dist::train(files, options);
  CHECK(trained.gap_is_proven);
  CHECK(trained.objective == Approx(fit.objective));
  CHECK(trained.cv_loss.value_or(0) == Approx(fit.cv_loss.value_or(1)));
  CHECK_THAT(dist::Predictor::read(files.out).predict(files.paths[0]).values,
             Catch::Matchers::Approx(fit.predict(plane.rows())).margin(1e-4));
}

TEST_CASE("a path on files has the losses of separate calls, and saves the best model") {
  const Plane plane;
  dist::TrainOptions options{
      .loss = "squared", .folds = 3, .tolerance = 1e-10, .standardize = true};
  const Doubles penalties{1, 0.01, 0.1};
  Doubles losses;
  losses.reserve(penalties.size());
  for (const double l2 : penalties) {
    options.l2 = l2;
    losses.push_back(dist::train(plane.rows(), plane.labels, options).cv_loss.value_or(0));
  }
  options.l2 = 0.01;
  const dist::Fit best = dist::train(plane.rows(), plane.labels, options);

  const dist::TrainingFiles files = plane.files();
  options.l2_path = penalties;
  CHECK_THROWS_WITH(dist::train(files, options), mentions("both a value and a path"));
  options.l2.reset();
  options.ranks = GENERATE(1, 3);
  const dist::Trained trained = dist::train(files, options);
  CHECK(trained.l2 == 0.01);
  CHECK_THAT(trained.cv_losses, Catch::Matchers::Approx(losses).epsilon(1e-3));
  CHECK(trained.cv_loss == trained.cv_losses[1]);
  CHECK_THAT(dist::Predictor::read(files.out).predict(files.paths[0]).values,
             Catch::Matchers::Approx(best.predict(plane.rows())).margin(1e-3));
}

TEST_CASE("a saved model starts another training, and is never overwritten") {
  const Plane plane;
  dist::TrainingFiles files = plane.files();
  const dist::Trained first = dist::train(files, least_squares());
  CHECK_THROWS_AS(dist::train(files, least_squares()), dist::BadInput);

  files.init = std::exchange(files.out, plane.scratch.path("second"));
  const dist::Trained second = dist::train(files, least_squares());
  CHECK(second.objective == Approx(first.objective));
  CHECK(second.epochs < first.epochs);
}

TEST_CASE("training that is refused or falls short saves no model, and can be tried again") {
  const Plane plane;
  dist::TrainingFiles files = plane.files();
  dist::TrainOptions options = least_squares();
  SECTION("a key that only the command has") {
    files.keys.emplace("test", files.paths[0]);
    CHECK_THROWS_WITH(dist::train(files, options), mentions("a Predictor scores other files"));
  }
  SECTION("a key given twice") {
    files.keys.emplace("label", "a");
    CHECK_THROWS_WITH(dist::train(files, options), mentions("give it once"));
  }
  SECTION("a step that is too long") {
    options.optimizer = "sgd";
    options.learning_rate = 1e30;
    CHECK_THROWS_WITH(dist::train(files, options), mentions("lower learning_rate"));
  }
  SECTION("weights for arrays") {
    options.row_weights = plane.labels;
    CHECK_THROWS_WITH(dist::train(files, options), mentions("the key \"weight\""));
  }
  SECTION("a cap") {
    options.optimizer = "sgd";
    options.epochs = 1;
    CHECK_THROWS_AS(dist::train(files, options), dist::NotConverged);
  }
  SECTION("a stop") {
    options.should_stop = [] { return true; };
    CHECK_THROWS_AS(dist::train(files, options), dist::Interrupted);
  }
  CHECK_THROWS_AS(dist::Predictor::read(files.out), dist::BadInput);
  CHECK(dist::train(plane.files(), least_squares()).gap_is_proven);
}

TEST_CASE("a folder with sparse weights is refused before the rows are read") {
  const ScratchFolder scratch;
  scratch.write("weights.npz", "");
  CHECK_THROWS_WITH(dist::train({.paths = {"absent.csv"}, .out = scratch.folder()}),
                    mentions("already holds weights.npz"));
}

TEST_CASE("a table is standardized by default, and its warnings name keys and no flags") {
  const Plane plane;
  dist::TrainOptions options = least_squares();
  options.standardize = true;
  const dist::Fit fit = dist::train(plane.rows(), plane.labels, options);
  options.standardize.reset();
  CHECK(dist::train(plane.files(), options).objective == Approx(fit.objective));

  const dist::Trained classes =
      dist::train({.paths = {plane.scratch.write("three.svm", "1 1:1\n2 2:1\n3 3:1\n")},
                   .out = plane.scratch.path("classes")});
  REQUIRE(classes.warnings.size() == 1);
  CHECK_THAT(classes.warnings[0], mentions("use loss squared"));
}

TEST_CASE("every rank gets the warnings about a model's file and about its starting values") {
  const ScratchFolder scratch;
  const std::string model_file =
      scratch.write("m.csv", "s,a,next,p,cost,note\n0,0,1,1,1,x\n1,0,0,1,2,y\n");
  const std::string init_file = scratch.write("init.csv", "state,value\n0,1\n");
  std::array<std::vector<std::string>, 2> of_model, of_solution;
  dist::on_threads(2, [&](const dist::Communicator& comm) {
    const dist::Model model = dist::Model::read(model_file, {}, comm);
    of_model[comm.rank()] = model.warnings();
    of_solution[comm.rank()] =
        dist::solve(model, {.discount = 0.5, .init_file = init_file}).warnings();
  });
  for (const int rank : {0, 1}) {
    REQUIRE(of_model[rank].size() == 1);
    CHECK_THAT(of_model[rank][0], mentions("left unused"));
    CHECK(of_solution[rank] ==
          std::vector{init_file + " lacks 1 of the states; they start from 0"});
  }
}
