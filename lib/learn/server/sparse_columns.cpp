#include "learn/server/sparse_columns.hpp"

#include "learn/server/dense_columns.hpp"

namespace dist::ps {
namespace {

// Of a column over all rows, zeros included.
struct ColumnSpread {
  double mean = 0;
  double unit = 1;  // the mean distance from the mean, or 1 if that is 0
  double deviation = 0;
  bool is_full = false;
};

// One pass, about the means and in the units found so far, so that neither a large offset nor a
// tiny scale costs digits.
void refine(const learn::Setting& setting, Buffer<ColumnSpread>& columns) {
  const auto& [problem, examples, ranks] = setting;
  Buffer<double> of_slots, frames(problem.keys * 2);
  for (const ColumnSpread& column : columns) {
    of_slots.insert(of_slots.end(), {column.mean, 1 / column.unit});
  }
  ranks.fetch(of_slots.data(), 2, frames.data(), 2);
  enum Part { count, sum, distances, squares, parts };
  Buffer<double> of_keys(problem.keys * parts, 0.0);
  for (std::size_t k = 0; k < examples.entries.size(); ++k) {
    const std::size_t key = examples.entries[k].key;
    const double offset = (examples.value(k) - frames[2 * key]) * frames[2 * key + 1];
    of_keys[key * parts + count] += 1;
    of_keys[key * parts + sum] += offset;
    of_keys[key * parts + distances] += std::abs(offset);
    of_keys[key * parts + squares] += offset * offset;
  }
  of_slots.resize(problem.slots() * parts);
  ranks.accumulate(of_keys.data(), parts, of_slots.data(), parts);
  const auto rows = static_cast<double>(problem.rows);
  for (std::int64_t slot = problem.first_penalized(); slot < problem.slots(); ++slot) {
    const double* const found = &of_slots[slot * parts];
    ColumnSpread& column = columns[slot];
    const double zeros = rows - found[count];
    const double zero = zeros > 0 ? -column.mean / column.unit : 0;
    const double mean = (found[sum] + zeros * zero) / rows;
    const double variance = (found[squares] + zeros * zero * zero) / rows - mean * mean;
    const double unit = (found[distances] + zeros * std::abs(zero)) / rows * column.unit;
    column = {.mean = column.mean + mean * column.unit,
              .unit = unit > 0 ? std::max(unit, std::numeric_limits<double>::min()) : 1,
              .deviation = std::sqrt(std::max(variance, 0.0)) * column.unit,
              .is_full = zeros == 0};
  }
}

}  // namespace

SparseScalings prepare_sparse_columns(const learn::Problem& problem, learn::Examples& examples,
                                      learn::Ranks& ranks, bool centre, bool standardize) {
  const auto is_offset = [&](const learn::Moments& column) { return centre && column.is_offset(); };
  const auto offset_columns = std::ranges::count_if(
      std::span(problem.moments).subspan(problem.first_penalized()), is_offset);
  if (!standardize && ranks.total(static_cast<double>(offset_columns)) == 0) return {};

  // After the second pass the mean of a constant column is exact, so the third finds no deviation.
  Buffer<ColumnSpread> columns(problem.slots(), ColumnSpread{});
  for (int pass = 0; pass < 3; ++pass) refine({problem, examples, ranks}, columns);
  SparseScalings scalings;
  for (const ColumnSpread& column : columns) {
    const bool is_far = std::abs(column.mean) > learn::Moments::large_offset * column.deviation;
    scalings.shifts.push_back(centre && column.is_full && is_far ? column.mean : 0);
    scalings.factors.push_back(standardize ? standard_factor(column.mean, column.deviation) : 1);
  }
  Buffer<double> by_key(problem.keys * 2);
  ranks.fetch(scalings.shifts.data(), 1, by_key.data(), 2);
  ranks.fetch(scalings.factors.data(), 1, by_key.data() + 1, 2);
  for (std::size_t k = 0; k < examples.entries.size(); ++k) {
    const std::size_t key = examples.entries[k].key;
    examples.set_value(k, (examples.value(k) - by_key[2 * key]) * by_key[2 * key + 1]);
  }
  return scalings;
}

}  // namespace dist::ps
