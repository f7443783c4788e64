#include "learn/server/check.hpp"

#include <fmt/core.h>

#include "base/error.hpp"
#include "learn/data/offsets.hpp"

namespace dist::ps {
namespace {

void require(bool holds, std::string_view where, std::string_view cause) {
  if (!holds) throw InputError(where, cause, "");
}

bool is_size(double x) { return x >= 0 && std::isfinite(x); }

void check_options(int ranks, const Options& options) {
  require(options.servers >= 0 && (options.servers < ranks || options.servers == 1),
          "train.servers", "there must be 0 or more, and fewer than ranks");
  require(options.staleness >= 0, "train.staleness", "it must be 0 or more");
  require(options.epochs >= 1, "train.epochs", "it must be 1 or more");
  require(options.batch.value_or(1) >= 1, "train.batch", "it must be 1 or more");
  require(options.max_updates.value_or(0) >= 0, "train.max_updates", "it must be 0 or more");
  require(options.tolerance >= 0, "train.tolerance", "it must be 0 or more");
  require(options.learning_rate.value_or(1) > 0, "train.learning_rate", "it must be above 0");
  require(is_size(options.straggler.delay_seconds), "straggler.delay", "it must be 0 or more");
}

void check_labels(const Task& task) {
  require(task.loss != nullptr, "train.loss", "there is none");
  const learn::Labels labels = task.loss->labels();
  const auto classes = std::ssize(task.classes);
  const int most = labels == learn::Labels::two_classes ? 2 : learn::max_classes;
  require(labels == learn::Labels::numbers ? classes == 0 : 2 <= classes && classes <= most,
          "train.loss",
          fmt::format("the {} loss cannot take {} classes", task.loss->name(), classes));
  require(!task.balance_classes || classes > 0, "train.class_weight", "there are no classes");
  const Buffer<double>& offsets = task.examples.offsets;
  if (!offsets.empty() && !task.loss->has_log_link()) {
    throw InputError("offset", learn::offsets_need_log_link, "name one as loss, or give no offset");
  }
  const learn::LabelRange range = task.loss->range();
  for (std::int64_t i = 0; i < task.examples.size(); ++i) {
    if (task.examples.weight(i) == 0) continue;
    const double target = task.examples.targets[i];
    const bool is_class = 0 <= target && target < classes && target == std::trunc(target);
    const char* fault = nullptr;
    if (!is_size(task.examples.weight(i))) fault = "its weight is negative or not finite";
    if (!std::isfinite(target)) fault = "its label is not finite";
    if (classes > 0 && !is_class) fault = "its label is none of the classes";
    if (fault != nullptr) throw InputError(fmt::format("row {}", i), fault, "");
    if (!is_within(range, target)) {
      const auto [cause, remedy] = fault_outside(range);
      throw InputError(fmt::format("row {}", i), cause, remedy);
    }
    if (!offsets.empty()) learn::check_offset(offsets[i], i);
  }
}

void check_layout(const learn::Examples& examples) {
  const std::int64_t rows = examples.size();
  require(rows <= std::numeric_limits<std::int32_t>::max(), "", "a rank has over 2 billion rows");
  bool fits = std::ssize(examples.starts) == rows + 1 && examples.starts.front() == 0 &&
              examples.starts.back() == std::ssize(examples.entries) &&
              std::ranges::is_sorted(examples.starts) && examples.dense_columns >= 0 &&
              std::ssize(examples.dense_values) == rows * examples.dense_columns &&
              (examples.residues.empty() || examples.residues.size() == examples.entries.size()) &&
              (examples.offsets.empty() || std::ssize(examples.offsets) == rows) &&
              (examples.row_weights.empty() || std::ssize(examples.row_weights) == rows);
  for (std::int64_t i = 0; fits && i < rows; ++i) {
    fits = std::ssize(examples.row(i)) >= examples.dense_columns;
  }
  const std::size_t keys = learn::direct_keys + examples.large_features.size();
  fits = fits && (examples.large_features.empty() ||
                  std::ranges::all_of(examples.entries, [&](auto e) { return e.key < keys; }));
  require(fits, "", "the arrays of the rows do not fit each other");
}

void check_start(const Task& task, const learn::Model& model) {
  const std::size_t outputs = learn::outputs_for(task.classes.size());
  require(std::cmp_equal(model.outputs(), outputs) && model.intercept.size() == outputs &&
              model.weights.size() == model.features.size() * outputs &&
              std::ranges::is_sorted(model.features),
          "train.init", "that model has another shape");
}

}  // namespace

void check_arguments(int ranks, const Task& task, const Options& options,
                     const std::optional<Snapshot>& start) {
  check_options(ranks, options);
  require(is_size(task.penalty.l2), "train.l2", "it must be finite, and 0 or more");
  require(is_size(task.penalty.l1), "train.l1", "it must be finite, and 0 or more");
  check_layout(task.examples);
  check_labels(task);
  if (start) check_start(task, start->model);
}

}  // namespace dist::ps
