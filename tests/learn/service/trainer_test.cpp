#include "learn/service/trainer.hpp"

#include <dist/train.hpp>

#include "parallel/comm/threads.hpp"
#include "support/catch.hpp"

using namespace dist;

namespace {

problem::Training on_generated_rows(const TrainOptions& options, int ranks) {
  problem::Training training = problem::TrainFields::read(options);
  training.generator = "sparse";
  training.rows = 300;
  training.features = 40;
  training.check_solver(ranks);
  training.check_data(ranks);
  return training;
}

}  // namespace

TEST_CASE("a fold that is interrupted does not count, and no rank count changes the others") {
  const auto cv_loss = [](int ranks) {
    const auto training = on_generated_rows({.l2 = 0.1, .folds = 3, .tolerance = 1e-10}, ranks);
    const ps::FoldsDone folds = run_ranks(ranks, [&](Comm& comm) {
      problem::TrainingInput input = load_input(comm, training);
      problem::Trainer trainer(comm, training, input);
      trainer.train();
      ps::FoldsDone done;
      trainer.hold_out(done, {.poll = [] { return Demand::checkpoint_and_stop; }});
      for (int fold = 0; fold < 3; ++fold) trainer.hold_out(done);
      return done;
    })[0];
    CHECK(folds.count == 3);
    CHECK(folds.short_of_tolerance == 0);
    return folds.loss / folds.weight;
  };
  CHECK(cv_loss(3) == Approx(cv_loss(1)).epsilon(1e-4));
}

TEST_CASE("an option that does not suit the others is refused, with its key") {
  const auto key_of = [](const TrainOptions& options) -> std::string {
    try {
      on_generated_rows(options, 2);
    } catch (const config::KeyError& error) {
      return error.key;
    }
    return "";
  };
  CHECK(key_of({.servers = 2}) == "train.servers");
  CHECK(key_of({.learning_rate = 0.1}) == "train.learning_rate");
  CHECK(key_of({.optimizer = "sgd", .learning_rate = 0.1}).empty());
}
