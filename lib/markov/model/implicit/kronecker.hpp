#pragma once

#include <algorithm>
#include <array>
#include <span>
#include <vector>

#include "markov/model/model.hpp"

namespace dist::markov {

// A Kronecker product of stochastic matrices, held as its factors. Its columns are the states, with
// the first factor as the first digit. Its rows are numbered in the order in which a product with a
// vector yields them: see stride().
class Kronecker {
 public:
  static constexpr std::size_t most_factors = 32;
  static constexpr std::int64_t no_row = -1;

  // Compressed sparse rows, none of them empty. Columns ascend.
  struct Factor {
    Index width = 0;
    std::vector<Index> first_entry{0}, column;
    std::vector<double> probability;

    Index rows() const { return static_cast<Index>(first_entry.size()) - 1; }
    Indices entries_of(Index row) const { return {first_entry[row], first_entry[row + 1]}; }
    bool is_identity() const;
    void add(Index to, double chance) {
      column.push_back(to);
      probability.push_back(chance);
    }
    void end_row() { first_entry.push_back(static_cast<Index>(column.size())); }
  };

  explicit Kronecker(std::vector<Factor> factors);

  const std::vector<Factor>& factors() const { return factors_; }
  // The factors after this one are identities.
  std::size_t last_mixing() const { return last_mixing_; }
  // A row's number is the sum of each factor's row times its stride.
  std::int64_t stride(std::size_t factor) const { return strides_[factor]; }
  std::int64_t rows() const { return rows_; }
  Index longest_row() const;
  // A product that goes factor by factor rounds as a row of this length does.
  Index longest_factored_row() const;
  std::vector<Index> row_lengths() const;

  // Calls visit(state, probability), by ascending state.
  template <class Visit>
  void for_each_entry(std::int64_t row, const Visit& visit) const {
    std::array<Index, most_factors> digits;
    for (std::size_t i = 0; i < factors_.size(); ++i) digits[i] = digit_of(row, i);
    visit_from(0, digits.data(), 0, 1, visit);
  }

  // A product of at most `max_index` rows that has these ones, to which it gives their new numbers.
  // If they are a small part of all combinations, it has one factor: these rows, multiplied out.
  Kronecker restricted(std::span<std::int64_t> rows) const;

 private:
  Index digit_of(std::int64_t row, std::size_t factor) const {
    return static_cast<Index>(row / strides_[factor] % factors_[factor].rows());
  }
  // In extended precision, so that a product is rounded once, which the error bounds allow for.
  template <class Visit>
  void visit_from(std::size_t i, const Index* digits, Index prefix, long double chance,
                  const Visit& visit) const {
    const Factor& factor = factors_[i];
    for (const Index k : factor.entries_of(digits[i])) {
      const Index state = prefix * factor.width + factor.column[k];
      const long double share = chance * factor.probability[k];
      if (i + 1 < factors_.size()) {
        visit_from(i + 1, digits, state, share, visit);
      } else {
        visit(state, std::max(static_cast<double>(share), least_weight));
      }
    }
  }
  Kronecker multiplied_out(std::span<std::int64_t> rows) const;

  std::vector<Factor> factors_;
  std::size_t last_mixing_ = 0;
  std::vector<std::int64_t> strides_;
  std::int64_t rows_ = 1;
};

}  // namespace dist::markov
