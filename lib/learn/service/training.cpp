#include "learn/service/training.hpp"

#include <fmt/core.h>

namespace dist::problem {

config::Kind<const learn::Loss*> loss_kind() {
  std::vector<std::pair<std::string, const learn::Loss*>> named;
  for (const learn::Loss* loss : learn::all_losses()) named.emplace_back(loss->name(), loss);
  return config::choice(named);
}

config::Kind<ps::Method> optimizer_kind() {
  using enum ps::Method;
  return config::choice<ps::Method>(
      {{"auto", automatic}, {"sdca", sdca}, {"sgd", sgd}, {"adagrad", adagrad}, {"lbfgs", lbfgs}});
}

void Training::declare(config::Schema& schema) {
  using namespace config;
  schema.table("train", "Minimise the mean loss + l2/2 * |w|^2 + l1 * |w|_1");
  schema.add("loss", loss, loss_kind(), "Default: logistic, or softmax for over two classes")
      .example("\"logistic\"");
  schema.add("l2", penalty.l2, real({.at_least = 0, .at_most = 1e30}), "The ridge penalty");
  schema.add("l1", penalty.l1, real({.at_least = 0, .at_most = 1e30}),
             "The lasso penalty, which sets weights to exactly 0");
  schema
      .add("class_weight", class_weight, keyword({"balanced"}),
           "Weigh the rows so that each class weighs the same in all")
      .example("\"balanced\"");
  schema
      .add("folds", folds, count(2, 1'000'000),
           "Also cross-validate, with row i in fold i mod this; a sweep then names its best point")
      .example("5");
  schema
      .add("staleness", solver.staleness, or_word(count(0), "unbounded", ps::unbounded),
           "Clocks that a worker may run ahead of the slowest; 0 is synchronous")
      .may_change();
  schema
      .add("servers", solver.servers, count(0),
           "Ranks that only serve; with 0, every rank works and serves a shard")
      .may_change();
  schema
      .add("optimizer", solver.method, optimizer_kind(),
           "auto is sdca, finished by lbfgs if it slows down")
      .may_change();
  schema
      .add("learning_rate", solver.learning_rate, real({.above = 0}),
           "For sgd and adagrad; default: from the data's scale, and 0.5")
      .example("0.1")
      .may_change();
  schema
      .add("batch", solver.batch, count(1),
           "Rows that a worker takes each clock; default: from the size of its share")
      .example("256")
      .may_change();
  schema.add("epochs", solver.epochs, count(1), "Stop after this many passes over the rows")
      .may_change();
  schema
      .add("max_updates", solver.max_updates, count(0),
           "Stop after the workers have pushed this many updates in all")
      .example("10_000")
      .may_change();
  schema
      .add("tolerance", solver.tolerance, real({.at_least = 0}),
           "Stop once (objective - optimum) / optimum is below this; 0: run to the cap")
      .may_change();
  schema.add("init", init, input_path(), "Start from this run's model, or from a .npy of weights")
      .example("\"runs/earlier\"");
}

void Training::check(const config::Schema& schema, int ranks) const {
  if (!class_weight.empty() && loss && (*loss)->labels() == learn::Labels::numbers) {
    schema.refuse("train.class_weight", fmt::format("the {} loss has no classes", (*loss)->name()),
                  "leave out class_weight");
  }
  if (solver.servers >= ranks && solver.servers > 1) {
    schema.refuse("train.servers",
                  fmt::format("{} servers leave none of {} ranks to work", solver.servers, ranks),
                  "use more ranks, or servers = 0 to have every rank work and serve");
  }
  if (solver.learning_rate && !takes_gradient_steps(solver.method)) {
    schema.refuse(
        "train.learning_rate",
        fmt::format("the optimizer {} has no learning rate", optimizer_kind().spell(solver.method)),
        "leave out learning_rate, or choose --optimizer sgd or adagrad");
  }
}

}  // namespace dist::problem
