#include "learn/server/prepared.hpp"

#include <fmt/core.h>

#include <numeric>

#include "base/machine.hpp"
#include "base/units.hpp"
#include "learn/objectives/hessian.hpp"
#include "learn/objectives/kernels.hpp"
#include "learn/server/log_link.hpp"
#include "learn/server/pieces.hpp"
#include "learn/server/redistribute.hpp"
#include "parallel/collective/collective.hpp"

namespace dist::ps {
namespace {

// Also divides the weights by the largest, so that no sum of them overflows.
void drop_rows_of_weight_0(Comm& comm, learn::Examples& examples) {
  Buffer<double>& weights = examples.row_weights;
  const double own =
      weights.empty() ? std::min<double>(examples.size(), 1) : std::ranges::max(weights);
  const double largest = allreduce(comm, own, Max{});
  agree(comm, [&] {
    if (largest != 1) weights.resize(examples.size(), 1.0);
    Buffer<learn::Row> kept;
    for (learn::Row i = 0; i < weights.size(); ++i) {
      if (weights[i] > 0) kept.push_back(i);
      weights[i] /= largest;
    }
    if (kept.size() < weights.size()) examples = examples.select(kept);
  });
}

// Subtracts the middle of targets that lie far from 0, and returns it.
double centre_targets(Comm& comm, learn::Examples& examples, bool centre) {
  double lowest = HUGE_VAL;
  double highest = -HUGE_VAL;
  for (const double target : examples.targets) {
    lowest = std::min(lowest, target);
    highest = std::max(highest, target);
  }
  lowest = allreduce(comm, lowest, Min{});
  const double range = allreduce(comm, highest, Max{}) - lowest;
  if (range != 0 && !(1e-100 <= range && range <= 1e100)) {
    throw AgreedError(InputError(
        "",
        fmt::format("the labels span {:.2g}, so float64 cannot hold their squared errors", range),
        "rescale them to span between 1e-100 and 1e100"));
  }
  const double middle = lowest + range / 2;
  // Within a factor of 2 of each other, numbers subtract exactly.
  if (!centre || std::abs(middle) < 2 * range) return 0;
  for (double& target : examples.targets) target -= middle;
  return middle;
}

std::int64_t longest_row(const learn::Examples& examples) {
  std::int64_t longest = 0;
  for (std::int64_t i = 0; i < examples.size(); ++i) {
    longest = std::max(longest, std::ssize(examples.row(i)));
  }
  return longest;
}

// Balances the classes if that is asked for, and scales the row weights to a mean of 1.
learn::Examples take_weighted_rows(Comm& comm, Task& task) {
  learn::Examples examples = std::move(task.examples);
  drop_rows_of_weight_0(comm, examples);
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
        "", fmt::format("the class '{}' has no row with a weight above 0", task.classes[empty]),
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

// A key has its cells for the objective, sdca's cells and the worker's copy. A slot has its
// feature, place and moments, two sets of weights, a gradient and the table. A batch lists each of
// its keys.
double training_bytes(double rows, double entries, double keys, double slots, int outputs) {
  constexpr double batches_of_a_key = 16;
  return keys * (12 + 24.0 * outputs) + slots * (33 + 32.0 * outputs) +
         rows * (4 + 16.0 * outputs) + 4 * std::min(entries, batches_of_a_key * keys);
}

// Centring changes nothing but the free intercept, and conditions the problem better. It would
// change the steps of sgd and adagrad, which are there to be studied as they are.
Prepared::Prepared(Comm& comm, Task task, const Options& options)
    : comm_(comm),
      blank_(task.blank_model()),
      given_rows_(allreduce(comm, task.examples.size(), Sum{})),
      examples_(take_weighted_rows(comm, task)),
      offset_shift_(absorb_offsets(comm, *task.loss, examples_)),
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
              .longest_row = allreduce(comm, longest_row(examples_), Max{}),
              .keys = sharding_.keys(),
              .first_slot = exscan(comm, slots, Sum{}, 0),
              .rows_touched = sharding_.take_rows_touched()};
  // Softmax is best with -w/2 and w/2 for two classes, where w is the logistic model's weight.
  if (problem_.loss != task.loss) problem_.penalty.l2 /= 2;
  for (const ColumnScaling& column : dense_scalings_) blank_.fill.push_back(column.mean);

  agree(comm, [&] {
    const auto ordered = sharding_.slots_by_feature();
    if (!ordered.empty() && task.width < std::int64_t{learn::max_feature} &&
        std::cmp_greater_equal(sharding_.features()[ordered.back()], task.width)) {
      throw InputError("",
                       fmt::format("a row has the feature {}, and the model's width is {}",
                                   sharding_.features()[ordered.back()], task.width),
                       "");
    }
    require_memory(training_bytes(examples_.size(), examples_.entries.size(), problem_.keys, slots,
                                  problem_.outputs),
                   fmt::format("a model of {} features", format_count(problem_.all_slots - 1)),
                   comm.ranks_on_my_node());
  });
  const bool centre = !takes_gradient_steps(options.method);
  problem_.curvature = typical_curvature(comm, *problem_.loss, examples_);
  if (task.classes.empty()) {
    problem_.target_shift =
        task.loss->has_log_link() ? offset_shift_ : centre_targets(comm, examples_, centre);
  }
  measure_moments();
  sparse_scalings_ = prepare_sparse_columns(problem_, examples_, sharding_, centre,
                                            task.standardize == Standardize::all);
  const int is_scaled = allreduce(comm, sparse_scalings_.shifts.empty() ? 0 : 1, Max{});
  if (is_scaled == 1) measure_moments();
  for (std::int64_t slot = 0; slot < slots && (is_scaled == 1 || !dense_scalings_.empty());
       ++slot) {
    problem_.shifts.push_back(shift_of(slot) * factor_of(slot));
  }
  choose_block();
}

// A small model's Hessian has all columns. A larger one's has those whose last digits may matter,
// as no diagonal sees what lies in their differences: they are far from 0, or of a large scale.
void Prepared::choose_block() {
  constexpr double large_scale = 1e4;
  constexpr std::int64_t most_columns = 64;
  const bool is_small = learn::Hessian::cost_in_passes(problem_).has_value();
  learn::Problem::Block& block = problem_.block;
  int large = 0;
  for (std::int64_t slot = 0; slot < problem_.slots(); ++slot) {
    const bool is_intercept = slot < problem_.first_penalized();
    const double size = std::sqrt(problem_.moments[slot].mean_square);
    const double shift = problem_.shifts.empty() ? 0 : std::abs(problem_.shifts[slot]);
    const bool is_large =
        !is_intercept && size > 0 &&
        (shift > learn::Moments::large_offset * size || size > large_scale * factor_of(slot));
    if (is_large) large = 1;
    if (is_small || is_intercept || is_large) block.slots.push_back(slot);
  }
  block.has_large_columns = allreduce(comm_, large, Max{}) == 1;
  block.first = exscan<std::int64_t>(comm_, std::ssize(block.slots), Sum{}, 0);
  block.size = allreduce<std::int64_t>(comm_, std::ssize(block.slots), Sum{});
  if (is_small) return;
  block.size =
      std::min({block.size, most_columns, learn::Hessian::most_weights / problem_.outputs});
  block.slots.resize(
      std::clamp<std::int64_t>(block.size - block.first, 0, std::ssize(block.slots)));
  if (block.size <= 1) block = {};
}

void Prepared::measure_moments() {
  Buffer<learn::Moments> sums;
  sums.assign(problem_.keys, {});
  const auto rows = static_cast<double>(problem_.rows);
  learn::with_values(examples_, [&](auto values_of) {
    for (std::int64_t i = 0; i < examples_.size(); ++i) {
      const double weight = examples_.weight(i) / rows;
      const auto row = examples_.row(i);
      const auto values = values_of(i);
      const learn::Entry* const ahead = entries_ahead(examples_, i, i + 1);
      for (std::size_t k = 0; k < row.size(); ++k) {
        __builtin_prefetch(&sums[ahead[k].key]);
        const double value = values(k);
        learn::Moments& column = sums[row[k].key];
        column.mean += weight * value;
        column.mean_square += weight * value * value;
      }
    }
  });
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

double Prepared::factor_of(std::int64_t slot) const {
  const learn::Feature feature = sharding_.features()[slot];
  return (sparse_scalings_.factors.empty() ? 1 : sparse_scalings_.factors[slot]) *
         (feature < dense_scalings_.size() ? dense_scalings_[feature].factor : 1);
}

// A column is centred once at most.
double Prepared::shift_of(std::int64_t slot) const {
  const learn::Feature feature = sharding_.features()[slot];
  if (feature < dense_scalings_.size()) return dense_scalings_[feature].shift;
  return sparse_scalings_.shifts.empty() ? 0 : sparse_scalings_.shifts[slot];
}

// The shifts of time stamps are far larger than the intercept that they add up to.
std::vector<double> Prepared::total_over_ranks(std::vector<long double> parts) {
  allreduce(comm_, std::span(parts), [](long double a, long double b) { return a + b; });
  return {parts.begin(), parts.end()};
}

learn::Model Prepared::model_of(const learn::Weights& weights) {
  learn::Model piece = blank_;
  const int outputs = problem_.outputs;
  std::vector<long double> intercept(outputs);
  for (int k = 0; k < outputs && problem_.has_intercept(); ++k) {
    intercept[k] = static_cast<long double>(weights[k]) + problem_.target_shift;
  }
  agree(comm_, [&] {
    piece.features.reserve(problem_.slots());
    piece.weights.reserve(weights.size());
  });
  std::vector<double> unscaled(outputs);
  for (const std::int64_t slot : sharding_.slots_by_feature()) {
    for (int k = 0; k < outputs; ++k) {
      unscaled[k] = weights[slot * outputs + k] * factor_of(slot);
      intercept[k] -= static_cast<long double>(unscaled[k]) * shift_of(slot);
    }
    piece.add(sharding_.features()[slot], unscaled);
  }
  piece.intercept = total_over_ranks(std::move(intercept));
  return order_pieces(comm_, std::move(piece));
}

learn::Weights Prepared::weights_of(const learn::Model& piece) {
  const int outputs = problem_.outputs;
  const auto slots = sharding_.slots_by_feature();
  Buffer<learn::Feature> features(slots.size());
  for (std::size_t i = 0; i < slots.size(); ++i) features[i] = sharding_.features()[slots[i]];
  const learn::Model mine = select_features(comm_, piece, features);
  learn::Weights weights;
  weights.assign(problem_.weights(), 0.0);
  std::vector<long double> intercept(outputs);
  for (int k = 0; k < outputs && problem_.has_intercept(); ++k) {
    intercept[k] = static_cast<long double>(piece.intercept[k]) - problem_.target_shift;
  }
  std::size_t place = 0;
  for (std::size_t i = 0; i < mine.features.size(); ++i) {
    while (features[place] != mine.features[i]) ++place;
    const std::int64_t slot = slots[place];
    for (int k = 0; k < outputs; ++k) {
      const double weight = mine.weights_at(i)[k];
      if (factor_of(slot) > 0) weights[slot * outputs + k] = weight / factor_of(slot);
      intercept[k] += static_cast<long double>(weight) * shift_of(slot);
    }
  }
  const std::vector<double> total = total_over_ranks(std::move(intercept));
  if (problem_.has_intercept()) std::ranges::copy(total, weights.begin());
  return weights;
}

}  // namespace dist::ps
