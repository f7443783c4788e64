#include "library/shock_factors.hpp"

#include <fmt/core.h>
#include <tsl/robin_map.h>

#include <algorithm>
#include <bit>
#include <cmath>

#include "base/error.hpp"
#include "base/random.hpp"
#include "markov/model/builder.hpp"

namespace dist::library {
namespace {

using markov::Kronecker;
using ShockRow = std::vector<std::pair<Index, double>>;  // ascending, with sum 1

void read_row(const Shock& shock, std::int64_t row, const std::string& name, bool normalize,
              ShockRow& entries) {
  entries.clear();
  long double sum = 0;
  for (std::int64_t k = shock.row_starts[row]; k < shock.row_starts[row + 1]; ++k) {
    const Index column = shock.columns[k];
    const double chance = shock.probabilities[k];
    if (column < 0 || column >= shock.width) {
      throw InputError(
          name,
          fmt::format("row {} has column {}, and the last is {}", row, column, shock.width - 1),
          "number the columns from 0");
    }
    if (!(chance >= 0) || std::isinf(chance)) {
      throw InputError(name, fmt::format("row {}, column {} is {}", row, column, chance),
                       "probabilities are numbers from 0 to 1");
    }
    if (chance > 0) entries.emplace_back(column, chance);
    sum += chance;
  }
  if (sum > 0 && !normalize && std::abs(sum - 1) > markov::row_sum_slack * (1 + 1e-6)) {
    throw InputError(name,
                     fmt::format("row {} sums to {:.9g}, not 1", row, static_cast<double>(sum)),
                     "mend it, or rescale such rows with normalize");
  }
  if (!std::ranges::is_sorted(entries)) std::ranges::sort(entries);
  std::size_t kept = 0;
  for (const auto& entry : entries) {
    if (kept > 0 && entries[kept - 1].first == entry.first) {
      entries[kept - 1].second += entry.second;
    } else {
      entries[kept++] = entry;
    }
  }
  if (kept < entries.size()) {
    entries.resize(kept);
    sum = 0;
    for (const auto& entry : entries) sum += entry.second;
  }
  for (auto& entry : entries) entry.second = static_cast<double>(entry.second / sum);
}

bool holds(const Kronecker::Factor& factor, Index row, const ShockRow& entries) {
  if (factor.entries_of(row).size() != std::ssize(entries)) return false;
  return std::ranges::all_of(entries, [&, k = factor.first_entry[row]](const auto& entry) mutable {
    const Index at = k++;
    return entry == std::pair(factor.column[at], factor.probability[at]);
  });
}

}  // namespace

ShockFactors::ShockFactors(std::span<const Shock> matrices, bool normalize)
    : distinct_of_(matrices.size()), product_(distinct_rows(matrices, normalize)) {}

std::vector<Kronecker::Factor> ShockFactors::distinct_rows(std::span<const Shock> matrices,
                                                           bool normalize) {
  if (matrices.size() > Kronecker::most_factors) {
    throw InputError("shock",
                     fmt::format("it has {} matrices, and the limit is {}", matrices.size(),
                                 Kronecker::most_factors),
                     "multiply some of them out");
  }
  std::vector<Kronecker::Factor> factors(matrices.size());
  ShockRow entries;
  for (std::size_t i = 0; i < matrices.size(); ++i) {
    const Shock& shock = matrices[i];
    const std::string name = matrices.size() == 1 ? "shock" : fmt::format("shock[{}]", i);
    const std::span<const std::int64_t> starts = shock.row_starts;
    if (starts.size() < 2) throw InputError(name, "it has no rows", "");
    if (!std::ranges::is_sorted(starts) || starts.front() < 0 ||
        starts.back() > std::min(std::ssize(shock.columns), std::ssize(shock.probabilities))) {
      throw InputError(name, "its row offsets do not fit its entries", "");
    }
    const std::int64_t rows = std::ssize(starts) - 1;
    if (rows > max_index || __builtin_mul_overflow(rows_, rows, &rows_))
      throw InputError("shock", "it has too many rows to number", "");

    markov::check_index_limits(name, {.transitions = starts.back() - starts.front()}, 1);

    Kronecker::Factor& factor = factors[i];
    factor.width = static_cast<Index>(shock.width);
    distinct_of_[i].assign(rows, -1);
    tsl::robin_map<std::uint64_t, Index> by_hash;
    for (std::int64_t row = 0; row < rows; ++row) {
      read_row(shock, row, name, normalize, entries);
      if (entries.empty()) continue;
      std::uint64_t hash = 0;
      for (const auto& [column, chance] : entries)
        hash += scramble(scramble(column) + std::bit_cast<std::uint64_t>(chance));
      const Index count = factor.rows(), like = by_hash.try_emplace(hash, count).first->second;
      const bool is_repeat = like < count && holds(factor, like, entries);
      distinct_of_[i][row] = is_repeat ? like : count;
      if (is_repeat) continue;
      for (const auto& [column, chance] : entries) factor.add(column, chance);
      factor.end_row();
    }
  }
  return factors;
}

}  // namespace dist::library
