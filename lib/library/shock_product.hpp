#pragma once

#include <tsl/robin_map.h>

#include <dist/model.hpp>
#include <utility>
#include <vector>

#include "base/random.hpp"
#include "markov/model/model.hpp"

namespace dist::library {

// The Kronecker product of checked matrices, of which only the rows that are asked for are formed.
// Rows that are products of equal rows are formed once.
class ShockProduct {
 public:
  static constexpr Index empty_row = -1;

  // A table takes the place of hashing if it is no longer than `lookups`, the count of calls.
  ShockProduct(std::span<const Shock> factors, bool normalize, std::int64_t lookups);

  std::int64_t rows() const { return rows_; }

  // Which of the model's distributions this row is, or `empty_row`. Adds it if it is new.
  Index distribution_in(markov::Model& model, std::int64_t row) {
    const std::int64_t key = key_of(row);
    Index& known = table_.empty() ? hashed_.try_emplace(key, not_known).first.value() : table_[key];
    if (known == not_known) known = add(model, key);
    return known;
  }

 private:
  static constexpr Index not_known = -2;
  static constexpr std::int64_t admitted_at_once = 1 << 22;

  using Row = std::vector<std::pair<Index, long double>>;  // ascending, with sum 1
  struct Factor {
    std::int64_t width = 0;
    std::vector<Row> distinct;
    std::vector<Index> distinct_of;  // for each row
  };
  struct Scrambled {
    std::size_t operator()(std::int64_t key) const { return scramble(key); }
  };

  static Row checked_row(const Shock& shock, std::int64_t row, const std::string& name,
                         bool normalize);
  // Numbers the combinations of the factors' distinct rows, with the first factor as the last
  // digit.
  std::int64_t key_of(std::int64_t row) const {
    std::int64_t key = 0;
    for (std::size_t i = factors_.size() - 1; i > 0; --i) {
      const Factor& factor = factors_[i];
      const auto count = static_cast<std::uint32_t>(factor.distinct_of.size());
      // Many processors divide 32 bits several times as fast as 64.
      const std::int64_t rest =
          row >> 32 == 0 ? static_cast<std::uint32_t>(row) / count : row / count;
      key = key * std::ssize(factor.distinct) + factor.distinct_of[row - rest * count];
      row = rest;
    }
    return key * std::ssize(factors_[0].distinct) + factors_[0].distinct_of[row];
  }
  Index add(markov::Model& model, std::int64_t key);
  void add_product(markov::Model& model, std::size_t factor, std::int64_t next, long double chance);

  std::vector<Factor> factors_;
  std::int64_t rows_ = 1;
  std::int64_t admitted_ = admitted_at_once;  // transitions for which there is known to be memory
  std::vector<Index> table_;                  // the distribution of each key
  tsl::robin_map<std::int64_t, Index, Scrambled> hashed_;  // likewise, if there is no table
  std::vector<const Row*> chosen_;  // of each factor, for the row that is being formed
};

}  // namespace dist::library
