#include "jobs/ps/input.hpp"

#include <fmt/core.h>

#include <numeric>

#include "collective/collective.hpp"
#include "core/machine.hpp"
#include "core/strings.hpp"
#include "core/units.hpp"
#include "formats/learn/weights_file.hpp"
#include "formats/text/lines.hpp"
#include "jobs/ps/checkpoint.hpp"
#include "launch/signals.hpp"
#include "learn/generator.hpp"
#include "problem/saved_model.hpp"
#include "ps/prepared.hpp"

namespace dist::jobs {
namespace {

bool labels_are_classes(const TrainOptions& options) {
  return !options.loss || (*options.loss)->labels() != learn::Labels::numbers;
}

double bytes_of_rows(double rows, double entries, int dense_columns) {
  return entries * sizeof(learn::Entry) + rows * (2 + dense_columns) * sizeof(double);
}

// With no examples yet. `entries` is a bound, as a row may draw a word twice.
formats::TrainingData describe_generated(const TrainOptions& options) {
  formats::TrainingData data{.rows = *options.rows,
                             .entries = *options.rows * *options.words,
                             .width = *options.features + 1};
  if (labels_are_classes(options)) data.classes = {"0", "1"};
  return data;
}

void generate(Comm& comm, const TrainOptions& options, const Context& context,
              formats::TrainingData& data) {
  const ps::Roles roles(comm.size(), options.solver.servers);
  const Range rows = roles.works(comm.rank())
                         ? block_of(data.rows, comm.rank() - roles.first_worker, roles.workers)
                         : Range{};
  data.row_numbers = {rows};
  data.examples = agree(comm, [&] {
    require_memory(bytes_of_rows(rows.size(), 1.0 * rows.size() * *options.words, 0),
                   format_count(data.rows) + " generated rows", comm.ranks_on_my_node());
    return learn::generate_sparse(rows, *options.features, *options.words, context.options().seed,
                                  launch::throw_if_stop_requested);
  });
  const auto& targets = data.examples.targets;
  const double ones = allreduce(comm, std::reduce(targets.begin(), targets.end()), Sum{});
  agree(comm, [&] {
    if (data.classes.empty() || (0 < ones && ones < static_cast<double>(data.rows))) return;
    throw InputError("data.generator", "all rows fell into a single class",
                     "generate more rows or features, or use another seed");
  });
}

const learn::Loss* choose_loss(const TrainOptions& options,
                               const std::vector<std::string>& classes) {
  if (!options.loss) return &learn::loss_named(classes.size() > 2 ? "softmax" : "logistic");
  if (classes.size() <= 2 || (*options.loss)->labels() == learn::Labels::classes) {
    return *options.loss;
  }
  throw InputError(options.train.front(),
                   fmt::format("the {} loss takes two classes, and there are {}: {}, {}, {}{}",
                               (*options.loss)->name(), classes.size(),
                               formats::in_quotes(classes[0]), formats::in_quotes(classes[1]),
                               formats::in_quotes(classes[2]), classes.size() > 3 ? ", ..." : ""),
                   "use --loss softmax for classes, or --loss squared to predict a number");
}

// What differs between an earlier model's input and this one; null if nothing does.
const char* difference(const problem::SavedModel& saved, const formats::TrainingData& data) {
  if (saved.form.has_value() != data.form.has_value()) return "columns";
  if (data.form) {
    const formats::TableColumns& theirs = *saved.form;
    const formats::TableColumns& ours = *data.form;
    if (theirs.features != ours.features ||
        (!theirs.names.empty() && !ours.names.empty() && theirs.names != ours.names)) {
      return "columns";
    }
    if (theirs.encoding.columns != ours.encoding.columns ||
        theirs.encoding.hash_bits != ours.encoding.hash_bits) {
      return "levels or missing cells";
    }
  }
  return saved.model.classes != data.classes ? "classes" : nullptr;
}

learn::Model read_init(const Comm& comm, const std::string& path, const TrainInput& input) {
  if (lowercase(path).ends_with(".npy")) {
    learn::Model piece = input.task.blank_model();
    formats::read_weights_npy(path, comm.rank(), comm.size(), piece);
    piece.intercept.assign(piece.outputs(), 0.0);
    return piece;
  }
  problem::SavedModel saved = problem::read_model(path, comm.rank(), comm.size());
  if (const char* other = difference(saved, input.data)) {
    throw InputError(path, fmt::format("that model has other {} than the training data", other),
                     "start from a model of the same kind of data, or leave out train.init");
  }
  return std::move(saved.model);
}

// All of the input but the generated rows and the start. `how` says how to read the files.
TrainInput read_input(Comm& comm, const TrainOptions& options, formats::DataFiles how) {
  how.paths = options.train;
  how.first_reader = ps::Roles(comm.size(), options.solver.servers).first_worker;
  how.options = options.tables;
  how.options.width = options.features;
  how.is_standardized = options.standardize.value_or(false);
  if (how.count_only) how.first_reader = 0;
  TrainInput input{.data = options.generator.empty()
                               ? formats::read_training_data(comm, how, labels_are_classes(options))
                               : describe_generated(options)};
  formats::TrainingData& data = input.data;
  const learn::Loss* loss = agree(comm, [&] { return choose_loss(options, data.classes); });
  const ps::Standardize columns = data.form ? ps::Standardize::dense_columns : ps::Standardize::all;
  input.task = {.width = data.width,
                .loss = loss,
                .classes = data.classes,
                .penalty = options.penalty,
                .standardize = options.standardize.value_or(data.form.has_value())
                                   ? columns
                                   : ps::Standardize::none,
                .balance_classes = options.class_weight == "balanced"};
  if (!options.test.empty()) {
    how.paths = options.test;
    how.first_reader = 0;
    input.test = formats::read_test_data(comm, how, data);
  }
  if (!options.loss && data.classes.size() > 2 && formats::are_numbers(data.classes)) {
    data.warnings.push_back(
        fmt::format("the labels are taken as {} classes, under the softmax loss; to predict a "
                    "number, use --loss squared",
                    data.classes.size()));
  }
  if (options.generator.empty()) {
    on_first_rank(
        comm, [&] { problem::require_storable_names(options.train[0], data.classes, data.form); });
  }
  return input;
}

// An upper estimate, which takes every entry for a feature of its own as far as the width allows.
double bytes_of_a_rank(const TrainInput& input, const TrainOptions& options, ps::Roles roles) {
  const formats::TrainingData& data = input.data;
  const double rows = std::ceil(static_cast<double>(data.rows) / roles.workers);
  const double entries = static_cast<double>(data.entries) / roles.workers;
  const auto features = static_cast<double>(std::min(data.width, data.entries));
  const double of_rows =
      bytes_of_rows(rows, entries, data.form ? data.form->encoding.numeric_columns() : 0);
  const int outputs = learn::outputs_for(data.classes.size());
  const double slots = features / roles.servers;
  const double of_worker =
      of_rows * (options.folds ? 2 : 1) +
      ps::training_bytes(rows, entries, std::min(entries, features), 0, outputs);
  const double of_server = ps::training_bytes(0, 0, 0, slots, outputs);
  return roles.first_worker > 0 ? std::max(of_worker, of_server) : of_worker + of_server;
}

}  // namespace

std::string TrainInput::describe() const {
  return fmt::format("{}, {}, {}{} loss\n", counted(data.rows, "row"),
                     counted(data.width, "feature"),
                     data.classes.empty() ? "" : fmt::format("{} classes, ", data.classes.size()),
                     task.loss->name());
}

TrainInput load_input(Comm& comm, const TrainOptions& options, const Context& context) {
  TrainInput input = read_input(comm, options, {.check_for_stop = launch::throw_if_stop_requested});
  if (!options.generator.empty()) generate(comm, options, context, input.data);
  input.task.examples = std::move(input.data.examples);
  agree(comm, [&] {
    if (context.checkpoint()) {
      input.start = read_snapshot(comm, *context.checkpoint(), input.task.blank_model());
    } else if (!options.init.empty()) {
      input.start = {.model = read_init(comm, options.init, input)};
    }
  });
  return input;
}

std::string plan_training(Comm& comm, const TrainOptions& options, int ranks) {
  const TrainInput input = read_input(comm, options, {.count_only = true});
  if (!options.init.empty()) agree(comm, [&] { read_init(comm, options.init, input); });
  const ps::Roles roles(ranks, options.solver.servers);
  std::string text;
  for (const formats::TableReading& reading : input.data.readings) text += reading.line() + '\n';
  for (const std::string& warning : input.data.warnings) text += "warning: " + warning + '\n';
  return text + input.describe() +
         fmt::format("workers: {}, servers: {}, optimizer: {}\n", roles.workers, roles.servers,
                     problem::optimizer_kind().spell(options.solver.method)) +
         fmt::format("each rank needs up to about {} of memory\n",
                     format_size(std::llround(bytes_of_a_rank(input, options, roles))));
}

}  // namespace dist::jobs
