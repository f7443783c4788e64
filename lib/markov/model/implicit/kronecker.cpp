#include "markov/model/implicit/kronecker.hpp"

#include <tsl/robin_map.h>

#include "base/machine.hpp"
#include "base/random.hpp"
#include "markov/model/builder.hpp"

namespace dist::markov {
namespace {

Index longest_of(const Kronecker::Factor& factor) {
  Index longest = 0;
  for (Index row = 0; row < factor.rows(); ++row)
    longest = std::max(longest, factor.entries_of(row).size());
  return longest;
}

}  // namespace

bool Kronecker::Factor::is_identity() const {
  if (rows() != width || std::ssize(column) != width) return false;
  return std::ranges::adjacent_find(column, std::greater_equal{}) == column.end();
}

Kronecker::Kronecker(std::vector<Factor> factors)
    : factors_(std::move(factors)), strides_(factors_.size()) {
  for (std::size_t i = 0; i < factors_.size(); ++i) {
    if (!factors_[i].is_identity()) last_mixing_ = i;
  }
  for (std::size_t place = factors_.size(); place-- > 0;) {
    const std::size_t i = (last_mixing_ + place) % factors_.size();
    strides_[i] = rows_;
    rows_ *= factors_[i].rows();
  }
}

Index Kronecker::longest_row() const {
  Index longest = 1;
  for (const Factor& factor : factors_) longest *= longest_of(factor);
  return longest;
}

Index Kronecker::longest_factored_row() const {
  Index sum = 0;
  for (const Factor& factor : factors_) sum += longest_of(factor) > 1 ? longest_of(factor) : 0;
  return std::max(sum, 1);
}

std::vector<Index> Kronecker::row_lengths() const {
  std::vector<Index> lengths{1};
  for (std::size_t place = 0; place < factors_.size(); ++place) {
    const Factor& factor = factors_[(last_mixing_ + place) % factors_.size()];
    std::vector<Index> longer;
    longer.reserve(lengths.size() * factor.rows());
    for (const Index length : lengths) {
      for (Index row = 0; row < factor.rows(); ++row)
        longer.push_back(length * factor.entries_of(row).size());
    }
    lengths = std::move(longer);
  }
  return lengths;
}

Kronecker Kronecker::restricted(std::span<std::int64_t> rows) const {
  constexpr double most_waste = 4;
  std::vector<std::vector<Index>> place(factors_.size());  // of each used row among those
  for (std::size_t i = 0; i < factors_.size(); ++i) place[i].assign(factors_[i].rows(), -1);
  double entries = 0;
  for (const std::int64_t row : rows) {
    if (row == no_row) continue;
    double length = 1;
    for (std::size_t i = 0; i < factors_.size(); ++i) {
      const Index digit = digit_of(row, i);
      place[i][digit] = 0;
      length *= factors_[i].entries_of(digit).size();
    }
    entries += length;
  }

  std::vector<Factor> used(factors_.size());
  double states = 1;
  for (const Factor& factor : factors_) states *= factor.width;
  double size = states, largest = 0, work = 0;  // of a product with a vector, factor by factor
  for (std::size_t i = 0; i < factors_.size(); ++i) {
    const Factor& factor = factors_[i];
    used[i].width = factor.width;
    for (Index row = 0; row < factor.rows(); ++row) {
      if (place[i][row] < 0) continue;
      place[i][row] = used[i].rows();
      for (const Index k : factor.entries_of(row))
        used[i].add(factor.column[k], factor.probability[k]);
      used[i].end_row();
    }
    size /= factor.width;
    work += size * static_cast<double>(used[i].column.size());
    size *= used[i].rows();
    largest = std::max(largest, size);
  }
  if (work > most_waste * (entries + states) || largest > static_cast<double>(max_index) ||
      largest > most_waste * (static_cast<double>(rows.size()) + states))
    return multiplied_out(rows);

  Kronecker part(std::move(used));
  for (std::int64_t& row : rows) {
    if (row == no_row) continue;
    std::int64_t number = 0;
    for (std::size_t i = 0; i < factors_.size(); ++i)
      number += place[i][digit_of(row, i)] * part.stride(i);
    row = number;
  }
  return part;
}

Kronecker Kronecker::multiplied_out(std::span<std::int64_t> rows) const {
  constexpr std::int64_t admitted_at_once = 1 << 22;
  const std::int64_t longest = longest_row();
  std::vector<Factor> one(1);
  Factor& whole = one[0];
  whole.width = 1;
  for (const Factor& factor : factors_) whole.width *= factor.width;
  tsl::robin_map<std::uint64_t, Index> known;
  std::int64_t admitted = admitted_at_once;
  for (std::int64_t& row : rows) {
    if (row == no_row) continue;
    const auto [place, is_new] = known.try_emplace(scramble(row), whole.rows());
    if (is_new) {
      if (const std::int64_t needed = std::ssize(whole.column) + longest; needed > admitted) {
        admitted = 2 * needed;
        check_index_limits("", {.transitions = admitted}, 1);
        require_memory(12.0 * static_cast<double>(admitted), "more rows of the shock");
      }
      for_each_entry(row, [&](Index state, double chance) { whole.add(state, chance); });
      whole.end_row();
    }
    row = place->second;
  }
  return Kronecker(std::move(one));
}

}  // namespace dist::markov
