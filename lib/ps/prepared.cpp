#include "ps/prepared.hpp"

#include <fmt/core.h>

#include <numeric>

#include "collective/collective.hpp"
#include "core/machine.hpp"
#include "core/units.hpp"
#include "ps/pieces.hpp"
#include "ps/redistribute.hpp"

namespace dist::ps {
namespace {

// Balances the classes if that is asked for, and scales the row weights to a mean of 1.
learn::Examples take_weighted_rows(Comm& comm, Task& task) {
  learn::Examples examples = std::move(task.examples);
  const auto class_of = [&](std::int64_t i) {
    return task.classes.empty() ? 0 : static_cast<int>(examples.targets[i]);
  };
  std::vector<double> totals(std::max<std::size_t>(task.classes.size(), 1));
  for (std::int64_t i = 0; i < examples.size(); ++i) totals[class_of(i)] += examples.weight(i);
  allreduce(comm, std::span(totals), Sum{});
  agree(comm, [&] {
    const std::size_t empty = std::ranges::find(totals, 0.0) - totals.begin();
    if (empty == totals.size()) return;
    throw InputError(
        "",
        task.classes.empty()
            ? std::string("no row has a weight above 0")
            : fmt::format("the class '{}' has no row with a weight above 0", task.classes[empty]),
        "add such rows, or correct the weights");
  });
  if (allreduce(comm, task.balance_classes || !examples.row_weights.empty() ? 1 : 0, Max{}) == 0) {
    return examples;
  }

  const auto rows = static_cast<double>(allreduce(comm, examples.size(), Sum{}));
  const double all = std::reduce(totals.begin(), totals.end());
  for (double& total : totals) total = task.balance_classes ? total * std::ssize(totals) : all;
  examples.row_weights.resize(examples.size(), 1.0);
  for (std::int64_t i = 0; i < examples.size(); ++i) {
    examples.row_weights[i] = examples.row_weights[i] / totals[class_of(i)] * rows;
  }
  return examples;
}

}  // namespace

// A key has its cells for the objective, sdca's cells and the worker's copy. A slot has its feature
// and moments, two sets of weights, a gradient and the table. A batch lists each of its keys.
double training_bytes(double rows, double entries, double keys, double slots, int outputs) {
  constexpr double batches_of_a_key = 16;
  return keys * (12 + 24.0 * outputs) + slots * (29 + 32.0 * outputs) +
         rows * (4 + 16.0 * outputs) + 4 * std::min(entries, batches_of_a_key * keys);
}

// Centring changes nothing but the free intercept, and conditions the problem better. It would
// change the steps of sgd and adagrad, which are there to be studied as they are.
Prepared::Prepared(Comm& comm, Task task, const Options& options)
    : comm_(comm),
      blank_(task.blank_model()),
      examples_(take_weighted_rows(comm, task)),
      dense_scalings_(prepare_dense_columns(comm, examples_, !takes_gradient_steps(options.method),
                                            task.standardize != Standardize::none)),
      rows_moved_(redistribute_if_uneven(comm, {comm.size(), options.servers}, examples_)),
      sharding_(comm, {comm.size(), options.servers}, examples_) {
  const std::int64_t slots = std::ssize(sharding_.features());
  problem_ = {.loss = &loss_with_outputs(*task.loss, blank_.outputs()),
              .outputs = blank_.outputs(),
              .penalty = task.penalty,
              .rows = allreduce(comm, examples_.size(), Sum{}),
              .entries = allreduce<std::int64_t>(comm, std::ssize(examples_.entries), Sum{}),
              .all_slots = allreduce(comm, slots, Sum{}),
              .most_rows_of_a_rank = allreduce(comm, examples_.size(), Max{}),
              .keys = sharding_.keys(),
              .first_slot = exscan(comm, slots, Sum{}, 0),
              .rows_touched = sharding_.take_rows_touched()};
  // Softmax is best with -w/2 and w/2 for two classes, where w is the logistic model's weight.
  if (problem_.loss != task.loss) problem_.penalty.l2 /= 2;
  for (const ColumnScaling& column : dense_scalings_) blank_.fill.push_back(column.mean);

  agree(comm, [&] {
    if (slots > problem_.first_penalized() && task.width < std::int64_t{learn::max_feature} &&
        std::cmp_greater_equal(sharding_.features().back(), task.width)) {
      throw InputError("",
                       fmt::format("a row has the feature {}, and the model's width is {}",
                                   sharding_.features().back(), task.width),
                       "");
    }
    require_memory(training_bytes(examples_.size(), examples_.entries.size(), problem_.keys, slots,
                                  problem_.outputs),
                   fmt::format("a model of {} features", format_count(problem_.all_slots - 1)),
                   comm.ranks_on_my_node());
  });
  if (task.standardize == Standardize::all) standardize_sparse_columns();
  measure_moments(true);
}

void Prepared::measure_moments(bool weighted) {
  Buffer<learn::Moments> sums;
  sums.assign(problem_.keys, {});
  const auto rows = static_cast<double>(problem_.rows);
  const learn::Entry* const last = examples_.entries.data() + examples_.entries.size();
  constexpr std::ptrdiff_t ahead = 64;
  for (std::int64_t i = 0; i < examples_.size(); ++i) {
    const double weight = (weighted ? examples_.weight(i) : 1) / rows;
    for (const learn::Entry& entry : examples_.row(i)) {
      if (last - &entry > ahead) __builtin_prefetch(&sums[(&entry)[ahead].key]);
      const double part = weight * entry.value;
      sums[entry.key].mean += part;
      sums[entry.key].mean_square += part * entry.value;
    }
  }
  static_assert(sizeof(learn::Moments) == 2 * sizeof(double));
  problem_.moments.resize(sharding_.features().size());
  sharding_.accumulate(reinterpret_cast<double*>(sums.data()), 2,
                       reinterpret_cast<double*>(problem_.moments.data()), 2);
  if (problem_.has_intercept()) problem_.moments[0] = {1, 1};
  agree(comm_, [&] {
    for (std::int64_t slot = 0; slot < problem_.slots(); ++slot) {
      if (std::isfinite(problem_.moments[slot].mean_square)) continue;
      throw InputError(fmt::format("feature {}", sharding_.features()[slot]),
                       "a value is NaN, infinite or above 3e38", "give finite numbers");
    }
  });
}

// These are only scaled, so that the rows stay sparse. Centring would change only the intercept.
void Prepared::standardize_sparse_columns() {
  measure_moments(false);
  // The second pass works about the mean, so that a large offset costs no digits. Rounded as the
  // values are, the mean of a constant column is that constant.
  std::vector<double> centres;
  for (const learn::Moments& column : problem_.moments) {
    centres.push_back(static_cast<float>(column.mean));
  }
  Buffer<double> by_key(problem_.keys);
  sharding_.fetch(centres.data(), 1, by_key.data(), 1);
  enum Part { count, sum, squares, parts };
  Buffer<double> of_keys(problem_.keys * parts, 0.0), of_slots(problem_.slots() * parts);
  for (const auto [key, value] : examples_.entries) {
    double* const of_key = &of_keys[std::size_t{key} * parts];
    const double offset = value - by_key[key];
    of_key[count] += 1;
    of_key[sum] += offset;
    of_key[squares] += offset * offset;
  }
  sharding_.accumulate(of_keys.data(), parts, of_slots.data(), parts);
  const auto rows = static_cast<double>(problem_.rows);
  for (std::int64_t slot = 0; slot < problem_.slots(); ++slot) {
    const double* const of_slot = &of_slots[slot * parts];
    const double zeros = rows - of_slot[count], centre = centres[slot];
    const double mean = (of_slot[sum] - zeros * centre) / rows;
    const double variance = (of_slot[squares] + zeros * centre * centre) / rows - mean * mean;
    factors_.push_back(variance > 0 && slot >= problem_.first_penalized() ? 1 / std::sqrt(variance)
                                                                          : 0);
  }
  sharding_.fetch(factors_.data(), 1, by_key.data(), 1);
  for (learn::Entry& entry : examples_.entries) {
    entry.value = static_cast<float>(entry.value * by_key[entry.key]);
  }
}

double Prepared::factor_of(std::int64_t slot) const {
  const learn::Feature feature = sharding_.features()[slot];
  return (factors_.empty() ? 1 : factors_[slot]) *
         (feature < dense_scalings_.size() ? dense_scalings_[feature].factor : 1);
}

double Prepared::shift_of(std::int64_t slot) const {
  const learn::Feature feature = sharding_.features()[slot];
  return feature < dense_scalings_.size() ? dense_scalings_[feature].shift : 0;
}

learn::Model Prepared::model_of(const learn::Weights& weights) {
  learn::Model piece = blank_;
  const int outputs = problem_.outputs;
  piece.intercept.resize(outputs);
  if (problem_.has_intercept()) std::copy_n(weights.begin(), outputs, piece.intercept.begin());
  agree(comm_, [&] {
    piece.features.reserve(problem_.slots());
    piece.weights.reserve(weights.size());
  });
  std::vector<double> unscaled(outputs);
  for (std::int64_t slot = problem_.first_penalized(); slot < problem_.slots(); ++slot) {
    for (int k = 0; k < outputs; ++k) {
      unscaled[k] = weights[slot * outputs + k] * factor_of(slot);
      piece.intercept[k] -= unscaled[k] * shift_of(slot);
    }
    piece.add(sharding_.features()[slot], unscaled);
  }
  sharding_.sum(piece.intercept);
  return order_pieces(comm_, std::move(piece));
}

learn::Weights Prepared::weights_of(const learn::Model& piece) {
  const int outputs = problem_.outputs;
  const auto features = sharding_.features();
  const learn::Model mine =
      select_features(comm_, piece, features.subspan(problem_.first_penalized()));
  learn::Weights weights;
  weights.assign(problem_.weights(), 0.0);
  std::vector<double> offsets(outputs);
  std::int64_t slot = problem_.first_penalized();
  for (std::size_t i = 0; i < mine.features.size(); ++i) {
    while (features[slot] != mine.features[i]) ++slot;
    for (int k = 0; k < outputs; ++k) {
      const double weight = mine.weights_at(i)[k];
      if (factor_of(slot) > 0) weights[slot * outputs + k] = weight / factor_of(slot);
      offsets[k] += weight * shift_of(slot);
    }
  }
  sharding_.sum(offsets);
  if (problem_.has_intercept()) {
    for (int k = 0; k < outputs; ++k) weights[k] = piece.intercept[k] + offsets[k];
  }
  return weights;
}

}  // namespace dist::ps
