#include "learn/service/settings.hpp"

#include <fmt/core.h>

#include <dist/train.hpp>

#include "formats/text/table_keys.hpp"
#include "learn/data/examples.hpp"
#include "learn/data/offsets.hpp"

namespace dist::problem {

using config::KeyError;

// The generator's model is 1 wider, as its features count from 1.
constexpr std::int64_t most_features = learn::max_feature - 1;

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

TrainFields Training::declare(config::Schema& keys) {
  using namespace config;
  TrainFields both(keys, *this);  // of the command and the library
  keys.table("data", "The rows to learn from");
  keys.add("train", train, input_path(), "LIBSVM files or tables, plain or gzipped")
      .example("\"train.svm\"")
      .excludes("data.generator");
  keys.add("test", test, input_path(), "Rows to score the model on").example("\"test.svm\"");
  keys.add("label", tables.label, text(),
           "A table's label column, by name or from 1; default: the last")
      .example("\"quality\"")
      .for_reading();
  keys.add("ignore", tables.ignore, text(), "Columns to leave out, by name or from 1")
      .for_reading();
  keys.add("categorical", tables.categorical, text(),
           "Columns to take as categories, with each spelling a level of its own")
      .example("[\"zip\"]")
      .for_reading();
  declare_missing(keys, tables.layout);
  keys.add("weight", tables.weight, text(), "A table's column of row weights")
      .example("\"exposure\"")
      .for_reading();
  keys.add("offset", tables.offset, text(),
           "A table's column that is added to the score under poisson and gamma: a log of exposure")
      .example("\"log_years\"")
      .for_reading();
  keys.add("hash_bits", hash_bits, count(1, 30),
           "Hash the levels of categories into this many bits, and keep no names")
      .example("24")
      .for_reading();
  declare_table_keys(keys, tables.layout);
  both.add("standardize", &Training::standardize, &TrainOptions::standardize, boolean(),
           "Penalise the weights of columns scaled to variance 1; default: for tables only")
      .example("true");
  keys.add("generator", generator, keyword({"sparse"}), "Make rows up, like texts in two classes")
      .starter("\"sparse\"")
      .excludes("data.train")
      .for_reading();
  keys.add("rows", rows, count(100, 1'000'000'000'000), "Rows to generate; default: 100,000")
      .example("100_000")
      .for_reading();
  keys.add("features", features, count(1, most_features),
           "The width of a LIBSVM model's weights; or features to generate, by default 100,000")
      .example("100_000")
      .for_reading();
  keys.add("words", words, count(1, 100'000), "Features drawn for a generated row; default: 50")
      .example("50")
      .for_reading();

  keys.table("train", "Minimise the mean loss + l2/2 * |w|^2 + l1 * |w|_1");
  both.add("loss", &Training::loss, &TrainOptions::loss, loss_kind(),
           "Default: logistic, or softmax for over two classes")
      .example("\"logistic\"");
  both.add("l2", &Training::l2, &TrainOptions::l2, real({.at_least = 0, .at_most = 1e30}),
           "The ridge penalty");
  both.add("l1", &Training::l1, &TrainOptions::l1, real({.at_least = 0, .at_most = 1e30}),
           "The lasso penalty, which sets weights to exactly 0");
  both.add("class_weight", &Training::class_weight, &TrainOptions::class_weight,
           keyword({"balanced"}), "Weigh the rows so that each class weighs the same in all")
      .example("\"balanced\"");
  both.add("folds", &Training::folds, &TrainOptions::folds, count(2, 1'000'000),
           "Also cross-validate, with row i in fold i mod this; a sweep then names its best point")
      .example("5");
  both.add("staleness", &Training::staleness, &TrainOptions::staleness,
           or_word(count(0), "unbounded", ps::unbounded),
           "Clocks that a worker may run ahead of the slowest; 0 is synchronous")
      .may_change();
  both.add("servers", &Training::servers, &TrainOptions::servers, count(0),
           "Ranks that only serve; with 0, every rank works and serves a shard")
      .may_change();
  both.add("optimizer", &Training::method, &TrainOptions::optimizer, optimizer_kind(),
           "auto is sdca, finished by lbfgs if it slows down; for few columns, lbfgs alone")
      .may_change();
  both.add("learning_rate", &Training::learning_rate, &TrainOptions::learning_rate,
           real({.above = 0}), "For sgd and adagrad; default: from the data's scale, and 0.5")
      .example("0.1")
      .may_change();
  both.add("batch", &Training::batch, &TrainOptions::batch, count(1),
           "Rows that a worker takes each clock; default: from the size of its share")
      .example("256")
      .may_change();
  both.add("epochs", &Training::epochs, &TrainOptions::epochs, count(1),
           "Stop after this many passes over the rows")
      .may_change();
  both.add("max_updates", &Training::max_updates, &TrainOptions::max_updates, count(0),
           "Stop after the workers have pushed this many updates in all")
      .example("10_000")
      .may_change();
  both.add("tolerance", &Training::tolerance, &TrainOptions::tolerance, real({.at_least = 0}),
           "Stop once (objective - optimum) / optimum is below this; 0: run to the cap")
      .may_change();
  keys.add("init", init, input_path(), "Start from this run's model, or from a .npy of weights")
      .example("\"runs/earlier\"");

  keys.table("straggler", "Delays, for studies of staleness");
  keys.add("probability", straggler.probability, real({.at_least = 0, .at_most = 1}),
           "The chance that a worker sleeps before a clock")
      .may_change();
  keys.add("delay", straggler.delay_seconds, duration(), "How long it sleeps").may_change();
  return both;
}

void Training::check_solver(int ranks) const {
  if (!class_weight.empty() && loss && (*loss)->labels() == learn::Labels::numbers) {
    throw KeyError("train.class_weight", fmt::format("the {} loss has no classes", (*loss)->name()),
                   "leave out class_weight");
  }
  if (servers >= ranks && servers > 1) {
    throw KeyError("train.servers",
                   fmt::format("{} servers leave none of {} ranks to work", servers, ranks),
                   "use more ranks, or servers = 0 to have every rank work and serve");
  }
  if (learning_rate && !takes_gradient_steps(method)) {
    throw KeyError(
        "train.learning_rate",
        fmt::format("the optimizer {} has no learning rate", optimizer_kind().spell(method)),
        "leave out learning_rate, or choose --optimizer sgd or adagrad");
  }
}

void Training::check_data(int ranks) {
  tables.hash_bits = hash_bits.value_or(0);
  if (loss) tables.label_range = (*loss)->range();
  if (!tables.offset.empty() && !(loss && (*loss)->has_log_link())) {
    throw KeyError("data.offset", std::string(learn::offsets_need_log_link),
                   "name one with --loss, or leave out offset");
  }
  if (generator.empty()) {
    if (train.empty()) {
      throw KeyError("data.train", "there is nothing to train on",
                     "give --train FILE, or --generator sparse");
    }
    if (rows || words)
      throw KeyError(rows ? "data.rows" : "data.words", "this is for a generator", "leave it out");
  } else {
    if (const std::string key = tables.key_for_tables(); !key.empty()) {
      throw KeyError(key, "this is for a table", "leave it out");
    }
    if (tables.label_range == learn::LabelRange::above_0) {
      throw KeyError("train.loss", "generated labels are 0 and 1, and this loss cannot take 0",
                     "use another loss, or give --train FILE");
    }
    rows = rows.value_or(100'000);
    features = features.value_or(100'000);
    words = words.value_or(50);
  }
  if (rows && *rows / std::max(ps::Roles(ranks, servers).workers, 1) >=
                  std::numeric_limits<std::int32_t>::max()) {
    throw KeyError("data.rows", "a rank would have over 2 billion rows", "use more ranks");
  }
}

}  // namespace dist::problem
