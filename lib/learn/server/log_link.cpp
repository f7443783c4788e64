#include "learn/server/log_link.hpp"

#include <array>
#include <cmath>

#include "parallel/collective/collective.hpp"

namespace dist::ps {
namespace {

// Collective. The weighted mean of term(row).
double mean_over_rows(Comm& comm, const learn::Examples& examples, const auto& term) {
  std::array<double, 2> sums{0, static_cast<double>(examples.size())};
  for (std::int64_t i = 0; i < examples.size(); ++i) sums[0] += examples.weight(i) * term(i);
  allreduce(comm, std::span(sums), Sum{});
  return sums[0] / sums[1];
}

}  // namespace

// With the variance power p and an exposure e, loss(f + log e, y) = e^(2 - p) * loss(f, y / e).
double absorb_offsets(Comm& comm, const learn::Loss& loss, learn::Examples& examples) {
  if (allreduce(comm, examples.offsets.empty() ? 0 : 1, Max{}) == 0) return 0;
  Buffer<double> offsets = std::exchange(examples.offsets, {});
  offsets.resize(examples.size(), 0.0);
  const double power = 2 - loss.variance_power().value_or(2);
  const auto gain = [&](std::int64_t i) { return std::exp(power * offsets[i]); };
  const double unit = power == 0 ? 0 : std::log(mean_over_rows(comm, examples, gain)) / power;
  if (power != 0) examples.row_weights.resize(examples.size(), 1.0);
  for (std::int64_t i = 0; i < examples.size(); ++i) {
    offsets[i] -= unit;
    examples.targets[i] *= std::exp(-offsets[i]);
    if (power != 0) examples.row_weights[i] *= gain(i);
  }
  return -unit;
}

double typical_curvature(Comm& comm, const learn::Loss& loss, const learn::Examples& examples) {
  if (std::isfinite(loss.max_curvature())) return loss.max_curvature();
  const std::array<double, 1> level{};
  const double mean = mean_over_rows(comm, examples, [&](std::int64_t i) {
    return loss.curvature(level, level, examples.targets[i]);
  });
  if (mean > 0) return mean;
  throw AgreedError(InputError("", "every label is 0, so no model is the best",
                               "add rows with a label above 0, or choose another label"));
}

}  // namespace dist::ps
