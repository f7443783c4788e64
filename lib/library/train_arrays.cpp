#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "learn/data/frame.hpp"
#include "learn/server/pieces.hpp"
#include "learn/service/saved_model.hpp"
#include "library/features.hpp"
#include "library/trainer_run.hpp"
#include "parallel/collective/collective.hpp"

namespace dist {
namespace {

// Collective.
std::vector<double> classes_among(Comm& comm, std::span<const double> labels) {
  const auto distinct = [](std::vector<double> all) {
    std::ranges::sort(all);
    all.erase(std::unique(all.begin(), all.end()), all.end());
    all.resize(std::min<std::size_t>(all.size(), learn::max_classes + 1));
    return all;
  };
  const std::vector<double> classes =
      distinct(allgather_joined(comm, distinct({labels.begin(), labels.end()})));
  const bool are_whole = std::ranges::all_of(classes, [](double x) { return x == std::trunc(x); });
  if (classes.size() == 2 || (classes.size() > 2 && are_whole)) return classes;
  throw AgreedError(InputError("labels",
                               classes.size() < 2
                                   ? "there are no two classes"
                                   : "they look like measurements, and not like classes",
                               R"(to predict a number, use the loss "squared")"));
}

std::string class_name(double label, const TrainOptions& options) {
  const bool has_name = 0 <= label && label < static_cast<double>(options.class_names.size());
  return has_name ? options.class_names[static_cast<std::size_t>(label)] : fmt::format("{}", label);
}

ps::Snapshot start_from(const Fit& fit, const ps::Task& task) {
  learn::Model model = task.blank_model();
  library::take_weights(fit, model, "train.init");
  return {.model = std::move(model)};
}

// Collective. This rank trains on `share` of the rows.
Fit fit_share(Comm& comm, Features rows, std::span<const double> labels, Range share,
              const TrainOptions& given, library::Call& call) {
  const problem::Training training =
      agree(comm, [&] { return library::training_of(given, comm.size()); });
  formats::TrainingData table;
  if (rows.frame != nullptr) {
    table = formats::read_training_frame(comm, *rows.frame, share, given.row_weights,
                                         [&] { throw_if_stop(call.poll()); });
    rows.width = table.width;
  }
  const bool standardizes = given.standardize.value_or(table.form.has_value());
  const auto scaled = table.form ? ps::Standardize::dense_columns : ps::Standardize::all;
  // A rank with no rows takes the others' width and form.
  const bool has_rows = !labels.empty();
  const bool keeps_dense =
      standardizes && allreduce(comm, int{has_rows && !rows.starts.empty()}, Max{}) == 0;
  const std::int64_t width = allreduce(comm, has_rows ? rows.width : 0, Max{});
  if (!has_rows) rows.width = width;
  ps::Task task{.width = width,
                .penalty = {training.l2, training.l1},
                .standardize = standardizes ? scaled : ps::Standardize::none,
                .balance_classes = given.class_weight.has_value()};
  labels = labels.subspan(share.begin, share.size());
  std::vector<double> counted;  // the labels of the rows that have a weight
  agree(comm, [&] {
    if (width == 0) throw InputError("features", "there are no rows", "");
    if (rows.width != width)
      throw InputError("features", "their width differs from rank to rank", "");
    task.examples = table.form ? std::move(table.examples)
                               : library::examples_of(rows, given.row_weights, share, keeps_dense);
    if (!given.offset.empty()) {
      task.examples.offsets.assign(given.offset.begin() + share.begin,
                                   given.offset.begin() + share.end);
    }
    for (std::int64_t i = 0; i < share.size(); ++i) {
      if (task.examples.weight(i) != 0) counted.push_back(labels[i]);
    }
    if (!std::ranges::all_of(counted, [](double x) { return std::isfinite(x); })) {
      throw InputError("labels", "one is not finite", "fill it in, or remove the row");
    }
    task.loss = training.loss.value_or(task.loss);
  });
  Fit fit{.has_log_link = task.loss->has_log_link()};
  if (task.loss->labels() != learn::Labels::numbers) fit.classes = classes_among(comm, counted);
  if (!given.loss && fit.classes.size() > 2) task.loss = &learn::loss_named("softmax");
  for (const double label : fit.classes) task.classes.push_back(class_name(label, given));
  const std::int64_t all_rows = allreduce(comm, share.size(), Sum{});
  agree(comm, [&] {
    if (given.class_names.empty()) refuse_amounts(training, task.classes, all_rows, "labels");
  });
  std::ranges::transform(labels, task.examples.targets.begin(), [&](double label) {
    const auto position = std::ranges::lower_bound(fit.classes, label) - fit.classes.begin();
    return fit.classes.empty() ? label : static_cast<double>(position);
  });

  std::optional<ps::Snapshot> start;
  if (given.init != nullptr) start = agree(comm, [&] { return start_from(*given.init, task); });
  const std::int64_t before = exscan(comm, share.size(), Sum{}, 0);
  problem::TrainingInput input{
      .data = {.row_numbers = {{before, before + share.size()}}, .warnings = table.warnings},
      .task = std::move(task)};
  input.warn_of_chosen_loss(training);
  problem::Trainer trainer(comm, training, input);
  const Trained trained =
      run_trainer(comm, trainer, start, call, "", [&](const learn::Model& piece) {
        const learn::Model model = ps::gather_model(comm, piece);
        fit.weights = model.dense_weights();
        fit.intercept = model.intercept;
        if (table.form) fit.encoding = problem::model_json(model, table.form);
      });
  fit.objective = trained.objective;
  fit.gap = trained.gap;
  fit.gap_is_proven = trained.gap_is_proven;
  fit.epochs = trained.epochs;
  fit.cv_loss = trained.cv_loss;
  fit.warnings = trained.warnings;
  fit.had_offsets = allreduce(comm, int{!given.offset.empty()}, Max{}) != 0;
  fit.l2 = trained.l2;
  fit.l1 = trained.l1;
  fit.cv_losses = trained.cv_losses;
  return fit;
}

}  // namespace

Fit train(const Features& rows, std::span<const double> labels, const TrainOptions& options,
          const Communicator& comm) {
  library::Call call(options.should_stop);
  return call.run([&] {
    library::check_trainers(options, comm);
    library::Ranks ranks(comm);
    const std::int64_t count = agree(ranks.comm(), [&] {
      const std::int64_t own = library::count_rows(rows);
      library::require_offsets_for(own, options.offset);
      const std::size_t weights = options.row_weights.size();
      if (own == std::ssize(labels) && (weights == 0 || weights == labels.size())) return own;
      throw InputError("",
                       fmt::format("there are {} rows, and {} labels or weights", own,
                                   own == std::ssize(labels) ? weights : labels.size()),
                       "give one for each row");
    });
    return on_trainers(ranks.comm(), options.ranks, call, [&](Comm& trainers, library::Call& own) {
      const int thread = options.ranks > 1 ? trainers.rank() : 0;
      return fit_share(trainers, rows, labels, block_of(count, thread, options.ranks), options,
                       own);
    });
  });
}

}  // namespace dist
