#include <fmt/core.h>

#include "learn/service/saved_model.hpp"
#include "library/keys.hpp"
#include "library/trainer_run.hpp"
#include "parallel/collective/agree.hpp"
#include "runner/record/claim.hpp"

namespace dist {
namespace {

// Claims the folder once the input is known to be good, so that a refusal leaves nothing behind.
class IntoNewFolder final : public library::Unattended {
 public:
  IntoNewFolder(Comm& comm, const std::string& folder, const ps::Options& options,
                library::Call& call)
      : Unattended(options, call, folder), comm_(comm) {}

  void check_folder() const {
    on_first_rank(comm_, [&] { record::require_no_results(folder()); });
  }

  ps::Hooks begin() override {
    on_first_rank(comm_, [&] {
      lock_ = record::FolderLock::take(folder());
      record::require_no_results(folder());  // another process may have ended meanwhile
    });
    agree(comm_, [&] { record::wait_for_folder(folder()); });
    return Unattended::begin();
  }

 private:
  Comm& comm_;
  std::optional<record::FolderLock> lock_;
};

problem::DataSettings data_of(const TrainingFiles& files, const TrainOptions& options,
                              int workers) {
  if (!options.row_weights.empty()) {
    throw InputError("row_weights", "they are for rows in arrays",
                     R"(name a table's column with the key "weight")");
  }
  if (options.init != nullptr) {
    throw InputError("init", "a Fit is for rows in arrays",
                     "give a saved model as the init of the TrainingFiles");
  }
  if (files.paths.empty() && !files.keys.contains("generator")) {
    throw InputError("paths", "there is nothing to train on", "list a file");
  }
  if (files.out.empty()) throw InputError("out", "the model has no folder", "name a new one");

  problem::DataSettings data;
  config::Schema schema;
  data.declare(schema);
  library::Keys paths;
  paths.set("data.train", files.paths);
  library::assign_keys(schema, files.keys, library::training_file_keys, paths.given);
  data.standardize = options.standardize;
  data.check(schema, workers);
  return data;
}

// Collective.
Trained train_share(Comm& comm, const TrainingFiles& files, const TrainOptions& options,
                    library::Call& call) {
  problem::Training training =
      agree(comm, [&] { return library::training_of(options, comm.size()); });
  const int workers = ps::Roles(comm.size(), training.solver.servers).workers;
  problem::DataSettings data = agree(comm, [&] { return data_of(files, options, workers); });
  IntoNewFolder unattended(comm, files.out, training.solver, call);
  if (files.supervisor == nullptr) unattended.check_folder();
  TrainSupervisor& supervisor = files.supervisor != nullptr ? *files.supervisor : unattended;
  supervisor.amend(data, training);

  problem::TrainingInput input = load_input(comm, data, training, [&] { call.throw_if_stopped(); });
  const std::optional<ps::Snapshot> start = agree(comm, [&]() -> std::optional<ps::Snapshot> {
    if (auto checkpoint = supervisor.resume(input.task)) return checkpoint;
    if (files.init.empty()) return {};
    return ps::Snapshot{.model = read_init(comm, files.init, input)};
  });
  supervisor.on_input(input);
  return library::run_trainer(comm, input, training, start, supervisor,
                              [&](const learn::Model& piece) {
                                problem::write_model(comm, files.out, piece, input.data.form);
                              });
}

}  // namespace

Trained train(const TrainingFiles& files, const TrainOptions& options, const Communicator& comm) {
  library::Call call(options.should_stop);
  return call.run([&] {
    library::check_trainers(options, comm);
    library::Ranks ranks(comm);
    library::require_same(ranks.comm(), "the files or their keys",
                          fmt::format("{} {} {}", library::text_of(files.keys), files.paths.size(),
                                      files.init.empty()));
    return on_trainers(ranks.comm(), options.ranks, call, [&](Comm& trainers, library::Call& own) {
      return train_share(trainers, files, options, own);
    });
  });
}

}  // namespace dist
