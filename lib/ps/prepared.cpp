#include "ps/prepared.hpp"

#include <fmt/core.h>

#include <bit>

#include "collective/agree.hpp"
#include "collective/allreduce.hpp"
#include "core/machine.hpp"
#include "core/units.hpp"

namespace dist::ps {
namespace {

// The weights, the table, the optimiser's state and the worker's copy.
constexpr double bytes_per_weight = 64;

// A bit for each feature.
std::vector<std::uint64_t> features_in_use(Comm& comm, const learn::Examples& examples,
                                           std::int64_t features) {
  std::vector<std::uint64_t> words(features / 64 + 1);
  for (const learn::Entry entry : examples.entries) {
    words[entry.key / 64] |= std::uint64_t{1} << (entry.key % 64);
  }
  allreduce(comm, std::span(words), std::bit_or<>{});
  return words;
}

}  // namespace

Prepared::Prepared(Comm& comm, Roles roles, Task task)
    : blank_{.loss = task.loss, .classes = std::move(task.classes), .features = task.features},
      examples_(std::move(task.examples)),
      problem_{.loss = task.loss,
               .outputs = blank_.outputs(),
               .penalty = task.penalty,
               .rows = allreduce(comm, examples_.size(), Sum{})} {
  if (task.loss == learn::Loss::softmax && problem_.outputs == 1) {
    // The two classes' weights are best -w/2 and w/2, where w is the logistic model's.
    problem_.loss = learn::Loss::logistic;
    problem_.penalty.l2 /= 2;
  }
  assign_keys(comm, roles);
  if (task.standardize) standardize(comm);
  examples_.remainders = Buffer<float>();
}

void Prepared::assign_keys(Comm& comm, Roles roles) {
  const std::vector<std::uint64_t> used = features_in_use(comm, examples_, blank_.features);
  std::int64_t keys = 1;
  for (const std::uint64_t word : used) keys += std::popcount(word);
  agree(comm, [&] {
    const double weights = static_cast<double>(keys) * problem_.outputs;
    const double columns = static_cast<double>(blank_.features) * problem_.outputs;
    const double slopes = static_cast<double>(examples_.size()) * problem_.outputs;
    require_memory(weights * bytes_per_weight + (columns + slopes) * sizeof(double),
                   fmt::format("a model of {} features", format_count(blank_.features)),
                   comm.ranks_on_my_node(), "put fewer ranks on a node, or ask for more memory");
  });

  std::vector<learn::Key> next_key(roles.servers);
  for (int server = 0; server < roles.servers; ++server) {
    next_key[server] = roles.shard(server, keys).begin;
  }
  int server = 0;
  const auto take_key = [&] {
    const learn::Key key = next_key[server]++;
    if (++server == roles.servers) server = 0;
    return key;
  };
  feature_of_key_.resize(keys);
  feature_of_key_[take_key()] = 0;  // the intercept
  Buffer<learn::Key> key_of_feature(blank_.features);
  for (std::size_t i = 0; i < used.size(); ++i) {
    for (std::uint64_t word = used[i]; word != 0; word &= word - 1) {
      const auto feature = static_cast<learn::Key>(i * 64 + std::countr_zero(word));
      feature_of_key_[key_of_feature[feature] = take_key()] = feature;
    }
  }
  for (learn::Entry& entry : examples_.entries) entry.key = key_of_feature[entry.key];
  measure_moments(comm);
}

void Prepared::measure_moments(Comm& comm) {
  problem_.moments.assign(feature_of_key_.size(), {});
  for (const auto [key, value] : examples_.entries) {
    problem_.moments[key].mean += value;
    problem_.moments[key].mean_square += double{value} * value;
  }
  finish_moments(comm);
}

// Turns this rank's sums into the means over all ranks.
void Prepared::finish_moments(Comm& comm) {
  allreduce(comm, std::span(problem_.moments), [](learn::Moments a, learn::Moments b) {
    return learn::Moments{a.mean + b.mean, a.mean_square + b.mean_square};
  });
  const auto rows = static_cast<double>(problem_.rows);
  for (learn::Moments& column : problem_.moments) {
    column.mean /= rows;
    column.mean_square /= rows;
  }
  problem_.moments[learn::intercept_key] = {1, 1};
}

// Centring changes nothing but the free intercept, so sparse rows are only scaled, and stay sparse.
void Prepared::standardize(Comm& comm) {
  scalings_.resize(problem_.keys());
  const bool is_table = allreduce(comm, examples_.remainders.empty() ? 0 : 1, Max{}) == 1;
  if (is_table) {
    // Measured again about the rough mean, a column keeps a small spread around a large value.
    for (std::int64_t key = 1; key < problem_.keys(); ++key) {
      scalings_[key].shift = std::exchange(problem_.moments[key], {}).mean;
    }
    for (std::int64_t at = 0; at < std::ssize(examples_.entries); ++at) {
      const learn::Key key = examples_.entries[at].key;
      const double offset = examples_.exact_value(at) - scalings_[key].shift;
      problem_.moments[key].mean += offset;
      problem_.moments[key].mean_square += offset * offset;
    }
    finish_moments(comm);
  }
  for (std::int64_t key = 1; key < problem_.keys(); ++key) {
    const auto [mean, mean_square] = problem_.moments[key];
    const double variance = mean_square - mean * mean;
    // The sums of a constant column round alike row after row, so their errors add up.
    const double noise = mean_square * 4e-16 * static_cast<double>(problem_.rows + 1);
    scalings_[key].factor = variance > noise ? 1 / std::sqrt(variance) : 0;
    if (is_table) scalings_[key].shift += mean;
  }
  for (std::int64_t at = 0; at < std::ssize(examples_.entries); ++at) {
    learn::Entry& entry = examples_.entries[at];
    const auto [shift, factor] = scalings_[entry.key];
    entry.value = static_cast<float>((examples_.exact_value(at) - shift) * factor);
  }
  measure_moments(comm);
}

learn::Model Prepared::model_of(const learn::Weights& weights) const {
  learn::Model model = blank_;
  const int outputs = problem_.outputs;
  model.weights.assign(outputs * model.features, 0.0);
  model.intercept.assign(weights.begin(), weights.begin() + outputs);
  for (std::int64_t key = 1; key < problem_.keys(); ++key) {
    const auto [shift, factor] = scaling(key);
    for (int k = 0; k < outputs; ++k) {
      const double weight = weights[key * outputs + k] * factor + 0.0;  // never -0
      model.weights[k * model.features + feature_of_key_[key]] = weight;
      model.intercept[k] -= weight * shift;
    }
  }
  return model;
}

learn::Weights Prepared::weights_of(const learn::Model& model) const {
  learn::Weights weights;
  weights.assign(problem_.weights(), 0.0);
  const int outputs = problem_.outputs;
  std::ranges::copy(model.intercept, weights.begin());
  for (std::int64_t key = 1; key < problem_.keys(); ++key) {
    if (feature_of_key_[key] >= model.features) continue;
    const auto [shift, factor] = scaling(key);
    for (int k = 0; k < outputs; ++k) {
      const double weight = model.weights[k * model.features + feature_of_key_[key]];
      if (factor > 0) weights[key * outputs + k] = weight / factor;
      weights[k] += weight * shift;
    }
  }
  return weights;
}

}  // namespace dist::ps
