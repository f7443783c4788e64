#include "learn/data/encoding.hpp"

#include <algorithm>

namespace dist::formats {

int Encoding::numeric_columns() const {
  return static_cast<int>(std::ranges::count(columns, false, &Column::is_category));
}

std::vector<learn::Feature> Encoding::first_features() const {
  std::vector<learn::Feature> firsts(columns.size());
  learn::Feature next = numeric_columns();
  for (std::size_t j = 0; j < columns.size(); ++j) {
    if (columns[j].has_indicator) firsts[j] = next++;
  }
  for (std::size_t j = 0; j < columns.size(); ++j) {
    if (columns[j].is_category) firsts[j] = std::exchange(next, next + columns[j].levels.size());
  }
  firsts.push_back(next);
  return firsts;
}

std::int64_t Encoding::width() const {
  const std::int64_t buckets = hash_bits > 0 ? std::int64_t{1} << hash_bits : 0;
  return static_cast<std::int64_t>(first_features().back()) + buckets;
}

FeatureNames::FeatureNames(const Encoding& encoding, std::vector<std::string> column_names)
    : encoding_(encoding), column_names_(std::move(column_names)) {
  const std::vector<learn::Feature> firsts = encoding.first_features();
  first_bucket_ = firsts.back();
  for (std::size_t j = 0; j < encoding.columns.size(); ++j) {
    const Encoding::Column& column = encoding.columns[j];
    if (!column.is_category) columns_[numbers_++] = j;
    if (column.has_indicator || !column.levels.empty()) columns_[firsts[j]] = j;
  }
}

std::string FeatureNames::operator()(learn::Feature feature) const {
  if (feature >= first_bucket_) return "hash=" + std::to_string(feature - first_bucket_);
  const auto [first, j] = *std::prev(columns_.upper_bound(feature));
  const Encoding::Column& column = encoding_.columns[j];
  const std::string& name = column_names_[j];
  if (column.is_category) return name + '=' + column.levels[feature - first];
  return feature < numbers_ ? name : name + '=' + std::string(missing_level);
}

}  // namespace dist::formats
