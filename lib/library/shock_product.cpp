#include "library/shock_product.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <cmath>

#include "base/error.hpp"
#include "base/machine.hpp"
#include "markov/model/builder.hpp"

namespace dist::library {

ShockProduct::ShockProduct(std::span<const Shock> factors, bool normalize, std::int64_t lookups)
    : factors_(factors.size()), chosen_(factors.size()) {
  for (std::size_t i = 0; i < factors.size(); ++i) {
    const Shock& shock = factors[i];
    const std::string name = factors.size() == 1 ? "shock" : fmt::format("shock[{}]", i);
    const std::span<const std::int64_t> starts = shock.row_starts;
    if (starts.size() < 2) throw InputError(name, "it has no rows", "");
    if (!std::ranges::is_sorted(starts) || starts.front() < 0 ||
        starts.back() > std::min(std::ssize(shock.columns), std::ssize(shock.probabilities))) {
      throw InputError(name, "its row offsets do not fit its entries", "");
    }
    const std::int64_t rows = std::ssize(starts) - 1;
    if (rows > max_index || __builtin_mul_overflow(rows_, rows, &rows_))
      throw InputError("shock", "it has too many rows to number", "");

    Factor& factor = factors_[i];
    factor.width = shock.width;
    factor.distinct_of.reserve(rows);
    tsl::robin_map<std::uint64_t, Index> by_hash;
    for (std::int64_t row = 0; row < rows; ++row) {
      Row entries = checked_row(shock, row, name, normalize);
      std::uint64_t hash = 0;
      for (const auto& [column, chance] : entries)
        hash +=
            scramble(scramble(column) + std::bit_cast<std::uint64_t>(static_cast<double>(chance)));
      const auto count = static_cast<Index>(factor.distinct.size());
      const Index like = by_hash.try_emplace(hash, count).first->second;
      const bool is_repeat = like < count && factor.distinct[like] == entries;
      factor.distinct_of.push_back(is_repeat ? like : count);
      if (!is_repeat) factor.distinct.push_back(std::move(entries));
    }
  }
  std::int64_t keys = 1;
  for (const Factor& factor : factors_) keys *= std::ssize(factor.distinct);
  if (keys <= lookups) table_.assign(keys, not_known);
}

ShockProduct::Row ShockProduct::checked_row(const Shock& shock, std::int64_t row,
                                            const std::string& name, bool normalize) {
  Row entries;
  entries.reserve(shock.row_starts[row + 1] - shock.row_starts[row]);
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
  std::ranges::sort(entries);
  std::size_t kept = 0;
  for (const auto& entry : entries) {
    if (kept > 0 && entries[kept - 1].first == entry.first) {
      entries[kept - 1].second += entry.second;
    } else {
      entries[kept++] = entry;
    }
  }
  entries.resize(kept);
  for (auto& entry : entries) entry.second /= sum;
  return entries;
}

Index ShockProduct::add(markov::Model& model, std::int64_t key) {
  std::int64_t length = 1;
  for (std::size_t i = 0; i < factors_.size(); ++i) {
    const std::vector<Row>& distinct = factors_[i].distinct;
    chosen_[i] = &distinct[key % std::ssize(distinct)];
    key /= std::ssize(distinct);
    length *= std::ssize(*chosen_[i]);
  }
  if (length == 0) return empty_row;
  const std::int64_t needed = model.transitions() + length;
  markov::check_index_limits("", {.transitions = needed}, 1);
  if (needed > admitted_) {
    require_memory(12.0 * static_cast<double>(length + admitted_at_once), "more rows of the shock");
    admitted_ = needed + admitted_at_once;
  }
  add_product(model, 0, 0, 1);
  model.end_row();
  return static_cast<Index>(model.first_transition.size() - 2);
}

// In extended precision, so that a probability is rounded once, which the error bounds allow for.
void ShockProduct::add_product(markov::Model& model, std::size_t factor, std::int64_t next,
                               long double chance) {
  for (const auto& [column, share] : *chosen_[factor]) {
    const std::int64_t reached = next * factors_[factor].width + column;
    if (factor + 1 < factors_.size()) {
      add_product(model, factor + 1, reached, chance * share);
    } else {
      model.add_transition(static_cast<Index>(reached),
                           std::max(static_cast<double>(chance * share), markov::least_weight));
    }
  }
}

}  // namespace dist::library
