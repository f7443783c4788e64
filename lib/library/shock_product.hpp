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

  // Keeps a table of all rows if there are at most `lookups`, the expected count of calls.
  ShockProduct(std::span<const Shock> factors, bool normalize, std::int64_t lookups);

  std::int64_t rows() const { return rows_; }

  // Which of the model's distributions this row is, or `empty_row`. Adds it if it is new.
  Index distribution_in(markov::Model& model, std::int64_t row) {
    if (by_row_.empty()) return find_or_add(model, row);
    if (by_row_[row] == not_known) by_row_[row] = find_or_add(model, row);
    return by_row_[row];
  }

 private:
  static constexpr Index not_known = -2;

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
  Index find_or_add(markov::Model& model, std::int64_t row);
  void add_product(markov::Model& model, std::size_t factor, std::int64_t next, long double chance);

  std::vector<Factor> factors_;
  std::int64_t rows_ = 1;
  std::vector<Index> by_row_;
  tsl::robin_map<std::int64_t, Index, Scrambled> by_distinct_rows_;
  std::vector<const Row*> chosen_;  // of each factor, for the row that is being formed
};

}  // namespace dist::library
