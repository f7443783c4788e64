#include <dist/train.hpp>

#include "jobs/ps/dry_run.hpp"
#include "jobs/ps/supervisor.hpp"
#include "jobs/registry.hpp"
#include "library/command.hpp"
#include "library/keys.hpp"
#include "parallel/collective/agree.hpp"
#include "runner/launch/signals.hpp"

namespace dist::jobs {
namespace {

FileKeys file_keys_of(problem::DataSettings data) {
  config::Schema schema;
  data.declare(schema);
  return library::keys_in(schema, library::training_file_keys);
}

TrainOptions train_options_of(const problem::DataSettings& data, const problem::Training& training,
                              std::uint64_t seed) {
  const ps::Options& solver = training.solver;
  TrainOptions options{.l2 = training.penalty.l2,
                       .l1 = training.penalty.l1,
                       .folds = training.folds,
                       .staleness = solver.staleness == ps::unbounded ? -1 : solver.staleness,
                       .servers = solver.servers,
                       .optimizer = problem::optimizer_kind().spell(solver.method),
                       .learning_rate = solver.learning_rate,
                       .batch = solver.batch,
                       .epochs = solver.epochs,
                       .max_updates = solver.max_updates,
                       .tolerance = solver.tolerance,
                       .standardize = data.standardize,
                       .seed = seed,
                       .should_stop = launch::stop_requested};
  if (training.loss) options.loss = (*training.loss)->name();
  if (!training.class_weight.empty()) options.class_weight = training.class_weight;
  return options;
}

class PsTrain final : public Job {
 public:
  void declare(config::Schema& schema) override {
    data_.declare(schema);
    training_.declare(schema);
    ps::Straggler& straggler = training_.solver.straggler;
    schema.table("straggler", "Delays, for studies of staleness");
    schema
        .add("probability", straggler.probability, config::real({.at_least = 0, .at_most = 1}),
             "The chance that a worker sleeps before a clock")
        .may_change();
    schema.add("delay", straggler.delay_seconds, config::duration(), "How long it sleeps")
        .may_change();
  }
  void check(const config::Schema& schema, const RunOptions& run) override {
    training_.check(schema, run.ranks);
    data_.check(schema, ps::Roles(run.ranks, training_.solver.servers).workers);
  }

  std::string plan(Comm& comm, const RunOptions& run) const override {
    return plan_training(comm, data_, training_, run.ranks);
  }

  Outcome run(Comm& comm, Context& context) const override {
    PsSupervisor supervisor(comm, context, data_, training_);
    const TrainingFiles files{.paths = data_.train,
                              .keys = file_keys_of(data_),
                              .init = training_.init,
                              .out = context.path(""),
                              .supervisor = &supervisor};
    const TrainOptions options = train_options_of(data_, training_, context.options().seed);
    try {
      return supervisor.outcome(library::as_command(
          comm, [&](const Communicator& ranks) { return train(files, options, ranks); }));
    } catch (const AgreedError& error) {
      if (!supervisor.has_begun()) throw;
      return supervisor.failure(error);
    }
  }

 private:
  problem::DataSettings data_;
  problem::Training training_;
};

}  // namespace

JobType ps_train_job() {
  return {
      .name = "ps-train",
      .summary = "Train a linear model on a parameter server",
      .examples =
          {{"dist ps-train --train spam.svm --test held-out.svm --ranks 4",
            "fit a logistic model, and score it"},
           {"dist ps-train --train wine.csv --label quality --loss squared --l1 0.01",
            "fit a sparse regression to a table"},
           {"dist ps-train --train ads.csv --label click --ignore id --folds 5 --l2 1e-5,1e-3",
            "choose the penalty by cross-validation"}},
      .make = [] { return std::make_unique<PsTrain>(); },
      .threading = Threading::multiple,
      .best_by = "cv_loss",
  };
}

}  // namespace dist::jobs
