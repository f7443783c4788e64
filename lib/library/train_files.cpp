#include <fmt/ranges.h>

#include "learn/service/saved_model.hpp"
#include "library/trainer_run.hpp"
#include "parallel/collective/agree.hpp"
#include "runner/record/claim.hpp"

namespace dist {
namespace {

problem::Training training_on(const TrainingFiles& files, const TrainOptions& options, int ranks) {
  problem::Training training = library::training_of(options, ranks);
  if (!options.row_weights.empty()) {
    throw InputError("row_weights", "they are for rows in arrays",
                     R"(name a table's column with the key "weight")");
  }
  if (!options.offset.empty()) {
    throw InputError("offset", "it is for rows in arrays",
                     R"(name a table's column with the key "offset")");
  }
  if (options.init != nullptr) {
    throw InputError("init", "a Fit is for rows in arrays",
                     "give a saved model as the init of the TrainingFiles");
  }
  if (files.paths.empty() && !files.keys.contains("generator")) {
    throw InputError("paths", "there is nothing to train on", "list a file");
  }
  if (files.out.empty()) throw InputError("out", "the model has no folder", "name a new one");

  config::Schema schema;
  training.declare(schema);
  config::Settings paths;
  if (!files.paths.empty()) paths["data.train"] = {files.paths, true};
  library::assign_keys(schema, files.keys,
                       "the TrainOptions say how to train, and a Predictor scores other files",
                       paths);
  training.init = files.init;
  training.check_data(ranks);
  return training;
}

// Collective.
Trained train_share(Comm& comm, const TrainingFiles& files, const TrainOptions& options,
                    library::Call& call) {
  const problem::Training training =
      agree(comm, [&] { return training_on(files, options, comm.size()); });
  on_first_rank(comm, [&] { record::require_no_results(files.out); });
  problem::TrainingInput input = load_input(comm, training, call.hooks<ps::Hooks>());
  const auto start = agree(comm, [&] { return read_init(comm, training, input); });
  problem::Trainer trainer(comm, training, input);

  // The folder is claimed once the input is known to be good, so that a refusal leaves nothing.
  std::optional<record::FolderLock> lock;
  on_first_rank(comm, [&] {
    lock = record::FolderLock::take(files.out);
    record::require_no_results(files.out);  // another process may have ended meanwhile
  });
  agree(comm, [&] { record::wait_for_folder(files.out); });
  return run_trainer(comm, trainer, start, call, files.out, [&](const learn::Model& piece) {
    problem::write_model(comm, files.out, piece, input.data.form);
  });
}

}  // namespace

Trained train(const TrainingFiles& files, const TrainOptions& options, const Communicator& comm) {
  library::Call call(options.should_stop);
  return call.run([&] {
    library::check_trainers(options, comm);
    library::Ranks ranks(comm);
    library::require_same(
        ranks.comm(), "the files or their keys",
        fmt::format("{} {} {}", files.keys, files.paths.size(), files.init.empty()));
    return on_trainers(ranks.comm(), options.ranks, call, [&](Comm& trainers, library::Call& own) {
      return train_share(trainers, files, options, own);
    });
  });
}

}  // namespace dist
