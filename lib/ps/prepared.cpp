#include "ps/prepared.hpp"

#include <fmt/core.h>

#include <array>

#include "collective/agree.hpp"
#include "collective/allreduce.hpp"
#include "core/machine.hpp"
#include "core/units.hpp"

namespace dist::ps {
namespace {

// The weights, the table, the optimiser's state and the worker's copy.
constexpr double bytes_per_weight = 64;

constexpr int top_count = 255;

// In how many rows each feature occurs, up to top_count.
Buffer<std::uint8_t> count_features(Comm& comm, const learn::Examples& examples,
                                    std::int64_t features) {
  const auto add = [](int a, int b) {
    return static_cast<std::uint8_t>(std::min(a + b, top_count));
  };
  Buffer<std::uint8_t> counts;
  counts.assign(features, 0);
  std::uint8_t* const count = counts.data();
  for (const learn::Entry entry : examples.entries) count[entry.key] = add(count[entry.key], 1);
  allreduce(comm, std::span(counts), add);
  return counts;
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
  const Buffer<std::uint8_t> counts = count_features(comm, examples_, blank_.features);
  std::array<std::int64_t, top_count + 1> next_place{};
  for (const std::uint8_t count : counts) ++next_place[count];
  std::int64_t keys = 1;  // the intercept has the first place
  for (int count = top_count; count > 0; --count) keys += std::exchange(next_place[count], keys);
  agree(comm, [&] {
    const double weights = static_cast<double>(keys) * problem_.outputs;
    const double columns = static_cast<double>(blank_.features) * problem_.outputs;
    const double slopes = static_cast<double>(examples_.size()) * problem_.outputs;
    require_memory(weights * bytes_per_weight + (columns + slopes) * sizeof(double),
                   fmt::format("a model of {} features", format_count(blank_.features)),
                   comm.ranks_on_my_node(), "put fewer ranks on a node, or ask for more memory");
  });

  std::vector<std::int64_t> first_key(roles.servers);
  for (int server = 0; server < roles.servers; ++server) {
    first_key[server] = roles.shard(server, keys).begin;
  }
  feature_of_key_.assign(keys, 0);
  Buffer<learn::Key> key_of_feature(blank_.features);
  for (learn::Key feature = 0; feature < counts.size(); ++feature) {
    if (counts[feature] == 0) continue;
    const std::int64_t place = next_place[counts[feature]]++;
    key_of_feature[feature] = first_key[place % roles.servers] + place / roles.servers;
    feature_of_key_[key_of_feature[feature]] = feature;
  }
  for (learn::Entry& entry : examples_.entries) entry.key = key_of_feature[entry.key];
  measure_moments(comm);
}

void Prepared::measure_moments(Comm& comm) {
  problem_.moments.assign(feature_of_key_.size(), {});
  constexpr std::size_t ahead = 64;
  const std::span<const learn::Entry> entries = examples_.entries;
  for (std::size_t at = 0; at < entries.size(); ++at) {
    if (at + ahead < entries.size()) __builtin_prefetch(&problem_.moments[entries[at + ahead].key]);
    const auto [key, value] = entries[at];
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
