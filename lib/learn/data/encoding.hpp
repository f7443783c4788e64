#pragma once

#include <map>
#include <string>
#include <vector>

#include "learn/data/examples.hpp"

namespace dist::formats {

// How a table's columns become features. The numeric columns come first, then the indicators of
// missing numbers, and then the levels of each category, or the buckets into which they are hashed.
struct Encoding {
  struct Column {
    bool is_category = false;
    bool has_indicator = false;       // of a missing number
    std::vector<std::string> levels;  // in byte order; none if they are hashed
    bool is_listed = false;  // in `categorical`, so that levels that look alike are different

    bool operator==(const Column& other) const {
      return is_category == other.is_category && has_indicator == other.has_indicator &&
             levels == other.levels;
    }
  };

  std::vector<Column> columns;  // in the table's order, without the label and the unused ones
  int hash_bits = 0;
  bool takes_missing = true;  // false for a model that has no means to fill in
  bool is_normalized = true;  // false for a model whose levels were taken byte for byte

  int numeric_columns() const;
  // Each column's indicator or first level, and then the first bucket, or the end.
  std::vector<learn::Feature> first_features() const;
  std::int64_t width() const;
};

inline constexpr std::string_view missing_level = "missing";

// Names the features: "age", "age=missing", "city=Oslo" or "hash=1234".
class FeatureNames {
 public:
  FeatureNames(const Encoding& encoding, std::vector<std::string> column_names);

  std::string operator()(learn::Feature feature) const;
  // Buckets are the features from this one on.
  learn::Feature first_bucket() const { return first_bucket_; }

 private:
  const Encoding& encoding_;
  std::vector<std::string> column_names_;
  std::map<learn::Feature, std::size_t>
      columns_;  // by the first feature of each run that they give
  learn::Feature numbers_ = 0;
  learn::Feature first_bucket_;
};

}  // namespace dist::formats
