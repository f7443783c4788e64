#include "formats/learn/narrow_columns.hpp"

#include <fmt/core.h>

#include <map>

#include "collective/collective.hpp"

namespace dist::formats {

void NarrowColumns::Column::include(const Column& other) {
  low = std::min(low, other.low);
  high = std::max(high, other.high);
  rows += other.rows;
  rounded += other.rounded;
}

// At most 16 floats lie in such a range. In a wider one, the gap accounts for the rounding.
bool NarrowColumns::Column::is_narrow() const { return high - low < 0x1p-20 * std::abs(high); }

void NarrowColumns::end_row() {
  std::ranges::sort(row_, {}, &Column::feature);
  if (rows_++ == 0) return columns_.swap(row_);
  for (Column& column : columns_) {
    const auto found = std::ranges::lower_bound(row_, column.feature, {}, &Column::feature);
    if (found != row_.end() && found->feature == column.feature) column.include(*found);
  }
  std::erase_if(columns_, [&](const Column& it) { return it.rows < rows_ || !it.is_narrow(); });
  row_.clear();
}

void NarrowColumns::refuse_any(Comm& comm, bool is_standardized, std::string_view where,
                               std::string_view remedy) const {
  const std::int64_t rows = allreduce(comm, rows_, Sum{});
  std::map<learn::Feature, Column> whole;
  for (const Column& part : allgather_joined(comm, columns_)) {
    const auto [column, is_new] = whole.try_emplace(part.feature, part);
    if (!is_new) column->second.include(part);
  }
  for (const auto& [feature, column] : whole) {
    // A constant may have noise, which matters less if it is not scaled up.
    const double noise = is_standardized ? 1e-13 * std::abs(column.high) : 1e-3;
    if (column.rows < rows || column.rounded == 0 || !column.is_narrow() ||
        column.high - column.low < noise) {
      continue;
    }
    throw AgreedError(
        InputError(where,
                   fmt::format("the values of feature {} run from {} to {}, and so differ only in "
                               "digits that single precision loses",
                               feature, column.low, column.high),
                   remedy));
  }
}

}  // namespace dist::formats
