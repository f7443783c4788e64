#pragma once

#include <dist/model.hpp>
#include <vector>

#include "markov/model/implicit/kronecker.hpp"

namespace dist::library {

// A caller's matrices, checked, as the Kronecker product of their distinct rows.
class ShockFactors {
 public:
  ShockFactors(std::span<const Shock> matrices, bool normalize);

  const markov::Kronecker& product() const { return product_; }
  // Of the product as the caller numbers it.
  std::int64_t rows() const { return rows_; }
  bool has_row(std::int64_t row) const { return 0 <= row && row < rows_; }

  // From the caller's number to ours. A row that is empty, or out of range, has none.
  std::int64_t number_of(std::int64_t row) const {
    if (!has_row(row)) return markov::Kronecker::no_row;
    std::int64_t number = 0;
    for (std::size_t i = distinct_of_.size(); i-- > 0;) {
      const auto count = static_cast<std::uint32_t>(distinct_of_[i].size());
      // Many processors divide 32 bits several times as fast as 64.
      const std::int64_t rest = i == 0           ? 0
                                : row >> 32 == 0 ? static_cast<std::uint32_t>(row) / count
                                                 : row / count;
      const Index distinct = distinct_of_[i][row - rest * count];
      if (distinct < 0) return markov::Kronecker::no_row;
      number += distinct * product_.stride(i);
      row = rest;
    }
    return number;
  }

 private:
  std::vector<markov::Kronecker::Factor> distinct_rows(std::span<const Shock> matrices,
                                                       bool normalize);

  std::int64_t rows_ = 1;
  std::vector<std::vector<Index>> distinct_of_;  // for each row of each matrix; -1 if it is empty
  markov::Kronecker product_;
};

}  // namespace dist::library
