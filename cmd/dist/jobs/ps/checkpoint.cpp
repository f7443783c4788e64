#include "jobs/ps/checkpoint.hpp"

#include "learn/data/weights_file.hpp"
#include "learn/service/settings.hpp"
#include "runner/record/folder.hpp"

namespace dist::jobs {
namespace {

// 1, which the scalars do not state, has the weights as one dense matrix.
constexpr int snapshot_format = 2;

}  // namespace

void save_checkpoint(Comm& comm, Context& context, const ps::Progress& progress,
                     const learn::Model& piece, const ps::FoldsDone& folds) {
  record::CheckpointData data{.scalars = record::Value::object(
                                  {{"format", snapshot_format},
                                   {"epochs", progress.epochs},
                                   {"clocks", progress.clocks},
                                   {"updates", progress.updates},
                                   {"max_staleness", progress.max_staleness},
                                   {"optimizer", problem::optimizer_kind().spell(progress.method)},
                                   {"folds", folds.count},
                                   {"folds_short", folds.short_of_tolerance},
                                   {"folds_loss", folds.loss},
                                   {"folds_weight", folds.weight}})};
  data.add("features", piece.features);
  data.add("feature_weights", piece.weights);
  data.add("intercept", std::span(piece.intercept).first(comm.rank() == 0 ? piece.outputs() : 0));
  context.save_checkpoint(data);
}

ps::Snapshot read_snapshot(const Comm& comm, const record::Checkpoint& checkpoint,
                           learn::Model blank) {
  const record::Value& scalars = checkpoint.scalars();
  const std::int64_t format = scalars["format"].integer(1);
  record::require_format(format, snapshot_format, std::string(record::checkpoint_file));
  const auto method = problem::optimizer_kind().parse(scalars["optimizer"].text());
  ps::Snapshot snapshot{.progress = {.epochs = scalars["epochs"].number(),
                                     .clocks = scalars["clocks"].integer(),
                                     .updates = scalars["updates"].integer(),
                                     .max_staleness = scalars["max_staleness"].integer(),
                                     .method = method.value_or(ps::Method::automatic)},
                        .model = std::move(blank)};
  learn::Model& piece = snapshot.model;
  const int outputs = piece.outputs();
  piece.intercept = checkpoint.read<double>("intercept", {0, outputs});
  if (format == 1) {
    const auto read = [&](int k, Range columns) {
      const std::int64_t row = k * piece.width;
      return checkpoint.read<double>("weights", {row + columns.begin, row + columns.end});
    };
    formats::read_dense_weights(read, comm.rank(), comm.size(), piece);
    return snapshot;
  }
  const Range mine = block_of(checkpoint.columns("features"), comm.rank(), comm.size());
  const auto features = checkpoint.read<learn::Feature>("features", mine);
  const auto weights =
      checkpoint.read<double>("feature_weights", {mine.begin * outputs, mine.end * outputs});
  piece.features.assign(features.begin(), features.end());
  piece.weights.assign(weights.begin(), weights.end());
  return snapshot;
}

ps::FoldsDone read_folds_done(const record::Checkpoint& checkpoint) {
  const record::Value& scalars = checkpoint.scalars();
  return {static_cast<int>(scalars["folds"].integer()),
          static_cast<int>(scalars["folds_short"].integer()), scalars["folds_loss"].number(),
          scalars["folds_weight"].number()};
}

}  // namespace dist::jobs
