#include "ps/train.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <dist/train.hpp>

#include "collective/collective.hpp"
#include "comm/threads.hpp"
#include "formats/learn/narrow_columns.hpp"
#include "library/calls.hpp"
#include "library/keys.hpp"
#include "problem/training.hpp"
#include "ps/folds.hpp"

namespace dist {
namespace {

std::int64_t count_rows(const Features& rows) {
  const bool is_dense = rows.starts.empty();
  const bool fits = is_dense ? rows.width > 0 && std::ssize(rows.values) % rows.width == 0
                             : std::ranges::is_sorted(rows.starts) && rows.starts.front() >= 0 &&
                                   rows.starts.back() <=
                                       std::min(std::ssize(rows.values), std::ssize(rows.columns));
  if (!fits || rows.width < 1 || rows.width > std::numeric_limits<std::int32_t>::max()) {
    throw InputError("features", "their width, starts, columns and values do not fit each other",
                     "");
  }
  return is_dense ? std::ssize(rows.values) / rows.width : std::ssize(rows.starts) - 1;
}

// Calls visit(column, value) for the entries of a row, which it checks.
void for_each_entry(const Features& rows, std::int64_t row, const auto& visit) {
  const bool is_dense = rows.starts.empty();
  const std::int64_t first = is_dense ? row * rows.width : rows.starts[row];
  for (std::int64_t k = first; k < (is_dense ? first + rows.width : rows.starts[row + 1]); ++k) {
    const std::int64_t column = is_dense ? k - first : rows.columns[k];
    const double value = rows.values[k];
    if (column < 0 || column >= rows.width ||
        !(std::abs(value) <= std::numeric_limits<float>::max())) {
      throw InputError(fmt::format("row {}", row),
                       fmt::format("column {} of {} holds {}", column, rows.width, value),
                       "give finite numbers below 3e38, in columns that count from 0");
    }
    visit(column, value);
  }
}

// Standardised dense columns keep every digit until their mean is subtracted.
learn::Examples examples_of(const Features& rows, Range share, bool keeps_dense,
                            formats::NarrowColumns& narrow) {
  learn::Examples examples{.dense_columns = keeps_dense ? static_cast<int>(rows.width) : 0};
  learn::KeyAllocator keys;
  std::vector<std::pair<std::int64_t, double>> row;
  for (std::int64_t i = share.begin; i < share.end; ++i) {
    row.clear();
    for_each_entry(rows, i, [&](std::int64_t column, double value) {
      if (keeps_dense) return examples.add_dense_value(column, value);
      if (value != 0) row.emplace_back(column, value);
    });
    if (!std::ranges::is_sorted(row)) std::ranges::sort(row);
    for (std::size_t k = 0; k < row.size(); ++k) {
      if (k + 1 < row.size() && row[k + 1].first == row[k].first) {
        row[k + 1].second += row[k].second;
      } else {
        examples.entries.push_back(
            {keys.key_of(row[k].first, examples), static_cast<float>(row[k].second)});
        narrow.add(row[k].first, row[k].second);
      }
    }
    narrow.end_row();
    examples.end_row(0);
  }
  return examples;
}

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

problem::Training training_of(const TrainOptions& options, int ranks) {
  library::Keys keys;
  keys.set("train.loss", options.loss);
  keys.set("train.l2", options.l2);
  keys.set("train.l1", options.l1);
  keys.set("train.class_weight", options.class_weight);
  keys.set("train.folds", options.folds);
  keys.set("train.staleness", options.staleness);
  if (options.staleness == -1) keys.set("train.staleness", std::optional{"unbounded"});
  keys.set("train.servers", options.servers);
  keys.set("train.optimizer", options.optimizer);
  keys.set("train.learning_rate", options.learning_rate);
  keys.set("train.batch", options.batch);
  keys.set("train.epochs", options.epochs);
  keys.set("train.max_updates", options.max_updates);
  keys.set("train.tolerance", options.tolerance);

  problem::Training training;
  config::Schema schema;
  training.declare(schema);
  schema.assign(keys.given);
  training.check(schema, ranks);
  training.solver.seed = options.seed;
  return training;
}

ps::Snapshot start_from(const Fit& fit, const ps::Task& task) {
  learn::Model model = task.blank_model();
  if (std::ssize(fit.intercept) != model.outputs() ||
      std::ssize(fit.weights) != model.outputs() * task.width) {
    throw InputError("train.init", "that model has another shape", "");
  }
  model.intercept = fit.intercept;
  std::vector<double> weights(model.outputs());
  for (std::int64_t column = 0; column < task.width; ++column) {
    for (int k = 0; k < model.outputs(); ++k) weights[k] = fit.weights[k * task.width + column];
    model.add(column, weights);
  }
  return {.model = std::move(model)};
}

void require_answer(ps::Stop stop, const ps::Options& options, const std::string& subject) {
  if (stop == ps::Stop::interrupted) throw library::interruption();
  if (is_answer(stop, options)) return;
  const char* cause = stop == ps::Stop::diverged        ? "diverged"
                      : stop == ps::Stop::out_of_memory ? "ran out of memory"
                      : stop == ps::Stop::precision_limit
                          ? "was stopped by rounding"
                          : "stopped at its cap on epochs or updates";
  throw AgreedError(
      Error(ExitStatus::not_converged, "", subject + " " + cause,
            R"(raise epochs, tolerance or l2, standardize, or use the optimizer "auto")"));
}

// Collective. This rank trains on `share` of the rows.
Fit fit_share(Comm& comm, const Features& rows, std::span<const double> labels, Range share,
              const TrainOptions& given, const ps::Hooks& hooks) {
  const problem::Training training = agree(comm, [&] { return training_of(given, comm.size()); });
  const ps::Options& options = training.solver;
  const bool keeps_dense = given.standardize && rows.starts.empty();
  ps::Task task{.width = rows.width,
                .penalty = training.penalty,
                .standardize = given.standardize ? ps::Standardize::all : ps::Standardize::none,
                .balance_classes = given.class_weight.has_value()};
  const bool is_one_width =
      allreduce(comm, rows.width, Max{}) == allreduce(comm, rows.width, Min{});
  labels = labels.subspan(share.begin, share.size());
  formats::NarrowColumns narrow;
  agree(comm, [&] {
    if (!is_one_width) throw InputError("features", "their width differs from rank to rank", "");
    if (!std::ranges::all_of(labels, [](double x) { return std::isfinite(x); })) {
      throw InputError("labels", "one is not finite", "fill it in, or remove the row");
    }
    task.loss = training.loss.value_or(task.loss);
    task.examples = examples_of(rows, share, keeps_dense, narrow);
  });
  narrow.refuse_any(comm, given.standardize, "features",
                    "subtract an offset from it, or standardize a dense matrix");
  Fit fit;
  if (task.loss->labels() != learn::Labels::numbers) fit.classes = classes_among(comm, labels);
  if (!given.loss && fit.classes.size() > 2) task.loss = &learn::loss_named("softmax");
  for (const double label : fit.classes) task.classes.push_back(fmt::format("{}", label));
  std::ranges::transform(labels, task.examples.targets.begin(), [&](double label) {
    const auto position = std::ranges::lower_bound(fit.classes, label) - fit.classes.begin();
    return fit.classes.empty() ? label : static_cast<double>(position);
  });
  if (!given.row_weights.empty()) {
    task.examples.row_weights.assign(given.row_weights.begin() + share.begin,
                                     given.row_weights.begin() + share.end);
  }

  if (given.folds) {
    const std::int64_t before = exscan(comm, share.size(), Sum{}, 0);
    const Range numbers{before, before + share.size()};
    const ps::Folds folds(comm, task, static_cast<int>(*given.folds), {&numbers, 1});
    double loss = 0;
    double weight = 0;
    for (int fold = 0; fold < *given.folds; ++fold) {
      const ps::Folds::Held held = folds.hold_out(comm, task, fold, options, hooks);
      require_answer(held.stop, options, fmt::format("training without fold {}", fold));
      loss += held.loss;
      weight += held.weight;
    }
    fit.cv_loss = loss / weight;
  }
  std::optional<ps::Snapshot> start;
  if (given.init != nullptr) start = agree(comm, [&] { return start_from(*given.init, task); });
  const ps::Result result = ps::train(comm, std::move(task), options, hooks, start);
  require_answer(result.stop, options, fmt::format("training, with a gap of {:.2g},", result.gap));
  const learn::Model model = ps::gather_model(comm, result.model);
  fit.weights = model.dense_weights();
  fit.intercept = model.intercept;
  fit.objective = result.objective;
  fit.gap = result.gap;
  fit.gap_is_proven = result.gap_is_proven;
  fit.epochs = std::llround(std::ceil(result.progress.epochs - 1e-9));
  return fit;
}

}  // namespace

Fit train(const Features& rows, std::span<const double> labels, const TrainOptions& options,
          const Communicator& comm) {
  library::Call call(options.should_stop);
  return call.run([&] {
    library::check_threads(options.ranks, comm);
    if (comm.size() > 1 && !Internals::state(comm)->may_use_threads) {
      throw BadInput(
          "training on several processes needs MPI_THREAD_MULTIPLE\n"
          "  fix: start MPI with MPI_Init_thread");
    }
    library::Ranks ranks(comm);
    const std::int64_t count = agree(ranks.comm(), [&] {
      const std::int64_t own = count_rows(rows);
      const std::size_t weights = options.row_weights.size();
      if (own == std::ssize(labels) && (weights == 0 || weights == labels.size())) return own;
      throw InputError("",
                       fmt::format("there are {} rows, and {} labels or weights", own,
                                   own == std::ssize(labels) ? weights : labels.size()),
                       "give one for each row");
    });
    const ps::Hooks hooks{.poll = [&] { return call.poll(); }};
    if (options.ranks == 1)
      return fit_share(ranks.comm(), rows, labels, {0, count}, options, hooks);
    return run_ranks(options.ranks, [&](Comm& threads) {
      library::silence(threads);
      return fit_share(threads, rows, labels, block_of(count, threads.rank(), threads.size()),
                       options, threads.rank() == 0 ? hooks : ps::Hooks{});
    })[0];
  });
}

std::vector<double> Fit::predict(const Features& rows) const {
  return library::Call().run([&] {
    std::vector<double> predictions(count_rows(rows));
    if (std::ssize(weights) != rows.width * std::ssize(intercept) || intercept.empty()) {
      throw InputError("features", "their width is not the model's", "");
    }
    std::vector<double> scores;
    for (std::int64_t row = 0; row < std::ssize(predictions); ++row) {
      scores = intercept;
      for_each_entry(rows, row, [&](std::int64_t column, double value) {
        for (std::size_t k = 0; k < scores.size(); ++k)
          scores[k] += weights[k * rows.width + column] * value;
      });
      const auto best =
          scores.size() == 1 ? scores[0] > 0 : std::ranges::max_element(scores) - scores.begin();
      predictions[row] = classes.empty() ? scores[0] : classes.at(best);
    }
    return predictions;
  });
}

}  // namespace dist
