#include "learn/service/training_input.hpp"

#include <fmt/core.h>

#include <numeric>

#include "base/machine.hpp"
#include "base/strings.hpp"
#include "base/units.hpp"
#include "formats/text/lines.hpp"
#include "learn/data/generator.hpp"
#include "learn/data/weights_file.hpp"
#include "learn/service/saved_model.hpp"
#include "parallel/collective/collective.hpp"

namespace dist::problem {
namespace {

bool labels_are_classes(const Training& training) {
  return !training.loss || (*training.loss)->labels() != learn::Labels::numbers;
}

// With no examples yet. `entries` is a bound, as a row may draw a word twice.
formats::TrainingData describe_generated(const Training& training) {
  formats::TrainingData data{.rows = *training.rows,
                             .entries = *training.rows * *training.words,
                             .width = *training.features + 1};
  if (labels_are_classes(training)) data.classes = {"0", "1"};
  return data;
}

void generate(Comm& comm, const Training& training, const std::function<void()>& pause,
              formats::TrainingData& data) {
  const ps::Roles roles(comm.size(), training.servers);
  const Range rows = roles.works(comm.rank())
                         ? block_of(data.rows, comm.rank() - roles.first_worker, roles.workers)
                         : Range{};
  data.row_numbers = {rows};
  data.examples = agree(comm, [&] {
    require_memory(bytes_of_rows(rows.size(), 1.0 * rows.size() * *training.words, 0, false),
                   format_count(data.rows) + " generated rows", comm.ranks_on_my_node());
    return learn::generate_sparse(rows, *training.features, *training.words, training.seed, pause);
  });
  const auto& targets = data.examples.targets;
  const double ones = allreduce(comm, std::reduce(targets.begin(), targets.end()), Sum{});
  agree(comm, [&] {
    if (data.classes.empty() || (0 < ones && ones < static_cast<double>(data.rows))) return;
    throw InputError("data.generator", "all rows fell into a single class",
                     "generate more rows or features, or use another seed");
  });
}

const learn::Loss* choose_loss(const Training& training, const formats::TrainingData& data) {
  const std::vector<std::string>& classes = data.classes;
  const bool is_listed =
      data.form ? data.form->label_is_listed : training.tables.lists_sparse_label();
  if (!is_listed && !training.train.empty()) {
    refuse_amounts(training, classes, data.rows, training.train.front());
  }
  if (!training.loss) return &learn::loss_named(classes.size() > 2 ? "softmax" : "logistic");
  if (classes.size() <= 2 || (*training.loss)->labels() != learn::Labels::two_classes) {
    return *training.loss;
  }
  throw InputError(training.train.front(),
                   fmt::format("the {} loss takes two classes, and there are {}: {}, {}, {}{}",
                               (*training.loss)->name(), classes.size(),
                               formats::in_quotes(classes[0]), formats::in_quotes(classes[1]),
                               formats::in_quotes(classes[2]), classes.size() > 3 ? ", ..." : ""),
                   "use --loss softmax for classes, or --loss squared to predict a number");
}

// What differs between an earlier model's input and this one; null if nothing does.
const char* difference(const SavedModel& saved, const formats::TrainingData& data) {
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

// All of the input but the generated rows. `how` says how to read the files.
TrainingInput read_input(Comm& comm, const Training& training, formats::DataFiles how) {
  how.paths = training.train;
  how.first_reader = ps::Roles(comm.size(), training.servers).first_worker;
  how.options = training.tables;
  how.options.width = training.features;
  if (how.count_only) how.first_reader = 0;
  TrainingInput input{.data =
                          training.generator.empty()
                              ? formats::read_training_data(comm, how, labels_are_classes(training))
                              : describe_generated(training)};
  formats::TrainingData& data = input.data;
  const learn::Loss* loss = agree(comm, [&] { return choose_loss(training, data); });
  const ps::Standardize columns = data.form ? ps::Standardize::dense_columns : ps::Standardize::all;
  input.task = {.width = data.width,
                .loss = loss,
                .classes = data.classes,
                .penalty = {training.l2, training.l1},
                .standardize = training.standardize.value_or(data.form.has_value())
                                   ? columns
                                   : ps::Standardize::none,
                .balance_classes = training.class_weight == "balanced"};
  if (!training.test.empty()) {
    how.paths = training.test;
    how.first_reader = 0;
    input.test = formats::read_test_data(comm, how, data);
  }
  input.warn_of_chosen_loss(training);
  return input;
}

}  // namespace

std::string TrainingInput::describe() const {
  return fmt::format("{}, {}, {}{} loss\n", counted(data.rows, "row"),
                     counted(data.width, "feature"),
                     data.classes.empty() ? "" : fmt::format("{} classes, ", data.classes.size()),
                     task.loss->name());
}

void TrainingInput::warn_of_chosen_loss(const Training& training) {
  if (!training.loss && task.classes.size() > 2 && formats::are_numbers(task.classes)) {
    data.warnings.push_back(
        fmt::format("the labels are taken as {} classes, under the softmax loss; to predict a "
                    "number, use --loss squared",
                    task.classes.size()));
  }
}

void refuse_amounts(const Training& training, std::span<const std::string> classes,
                    std::int64_t rows, std::string_view where) {
  if (training.loss || !formats::are_amounts(classes, rows)) return;
  throw InputError(where,
                   fmt::format("the labels are {} different numbers from {} to {}, which look like "
                               "amounts and not like classes",
                               format_count(std::ssize(classes)), classes.front(), classes.back()),
                   "name the loss: --loss squared, poisson or gamma to predict a number, or "
                   "--loss softmax if they are classes");
}

TrainingInput load_input(Comm& comm, const Training& training, const ps::Hooks& hooks) {
  const auto pause = [&] { throw_if_stop(hooks.poll()); };
  TrainingInput input = read_input(comm, training, {.check_for_stop = pause});
  if (!training.generator.empty()) generate(comm, training, pause, input.data);
  input.task.examples = std::move(input.data.examples);
  return input;
}

TrainingInput survey_input(Comm& comm, const Training& training) {
  return read_input(comm, training, {.count_only = true});
}

std::optional<ps::Snapshot> read_init(const Comm& comm, const Training& training,
                                      const TrainingInput& input) {
  const std::string& path = training.init;
  if (path.empty()) return {};
  if (lowercase(path).ends_with(".npy")) {
    learn::Model piece = input.task.blank_model();
    formats::read_weights_npy(path, comm.rank(), comm.size(), piece);
    piece.intercept.assign(piece.outputs(), 0.0);
    return ps::Snapshot{.model = std::move(piece)};
  }
  SavedModel saved = read_model(path, comm.rank(), comm.size());
  if (const char* other = difference(saved, input.data)) {
    throw InputError(path, fmt::format("that model has other {} than the training data", other),
                     "start from a model of the same kind of data, or leave out train.init");
  }
  return ps::Snapshot{.model = std::move(saved.model)};
}

double bytes_of_rows(double rows, double entries, int dense_columns, bool has_residues) {
  return entries * (sizeof(learn::Entry) + (has_residues ? sizeof(learn::Residue) : 0)) +
         rows * (2 + dense_columns) * sizeof(double);
}

}  // namespace dist::problem
