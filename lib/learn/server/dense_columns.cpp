#include "learn/server/dense_columns.hpp"

#include <cmath>

#include "parallel/collective/allreduce.hpp"

namespace dist::ps {

double standard_factor(double mean, double deviation) {
  // The cap keeps the last bit of a large whole number, such as a time in nanoseconds.
  const double noise = std::min(std::numeric_limits<double>::epsilon() * std::abs(mean), 1e-9);
  return deviation > std::max(noise, std::numeric_limits<double>::min()) ? 1 / deviation : 0;
}

std::vector<ColumnScaling> prepare_dense_columns(Comm& comm, learn::Examples& examples, bool centre,
                                                 bool standardize) {
  const int columns = examples.dense_columns;
  const auto for_each_number = [&](auto visit) {
    for (std::int64_t i = 0; i < examples.size(); ++i) {
      for (int j = 0; j < columns; ++j) {
        if (const double value = examples.dense_value(i, j); !std::isnan(value)) visit(j, value);
      }
    }
  };
  constexpr double infinity = std::numeric_limits<double>::infinity();
  std::vector<double> lowest(columns, infinity);
  std::vector<double> highest(columns, -infinity);
  std::vector<double> counts(columns);
  std::vector<double> means(columns);
  for_each_number([&](int j, double value) {
    lowest[j] = std::min(lowest[j], value);
    highest[j] = std::max(highest[j], value);
    counts[j] += 1;
    means[j] += value;
  });
  allreduce(comm, std::span(lowest), Min{});
  allreduce(comm, std::span(highest), Max{});
  allreduce(comm, std::span(counts), Sum{});
  allreduce(comm, std::span(means), Sum{});

  // The second pass works about that mean and in units of the range, so that neither a large offset
  // nor a tiny scale costs digits.
  std::vector<double> per_range(columns);
  for (int j = 0; j < columns; ++j) {
    means[j] = counts[j] > 0 ? std::clamp(means[j] / counts[j], lowest[j], highest[j]) : 0;
    if (highest[j] - lowest[j] >= std::numeric_limits<double>::min()) {
      per_range[j] = 1 / (highest[j] - lowest[j]);
    }
  }
  std::vector<double> sums(columns);
  std::vector<double> squares(columns);
  for_each_number([&](int j, double value) {
    const double offset = (value - means[j]) * per_range[j];
    sums[j] += offset;
    squares[j] += offset * offset;
  });
  allreduce(comm, std::span(sums), Sum{});
  allreduce(comm, std::span(squares), Sum{});

  const auto rows = static_cast<double>(allreduce(comm, examples.size(), Sum{}));
  std::vector<ColumnScaling> scalings(columns);
  for (int j = 0; j < columns; ++j) {
    ColumnScaling& scaling = scalings[j];
    const bool varies = per_range[j] > 0;
    scaling.mean = means[j] + (varies ? sums[j] / counts[j] / per_range[j] : 0);
    if (centre || standardize) scaling.shift = scaling.mean;
    if (!standardize) continue;
    const double variance = (squares[j] - sums[j] * sums[j] / counts[j]) / rows;
    scaling.factor = varies ? standard_factor(scaling.mean, std::sqrt(variance) / per_range[j]) : 0;
  }
  for (std::int64_t i = 0; i < examples.size(); ++i) {
    for (int j = 0; j < columns; ++j) {
      const auto [mean, shift, factor] = scalings[j];
      const double value = examples.dense_value(i, j);
      examples.set_value(examples.starts[i] + j,
                         ((std::isnan(value) ? mean : value) - shift) * factor);
    }
  }
  examples.dense_columns = 0;
  examples.dense_values = Buffer<double>();
  return scalings;
}

}  // namespace dist::ps
