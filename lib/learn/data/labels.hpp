#pragma once

#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace dist::formats {

struct LabelUse {
  std::int64_t rows = 0;
  std::int64_t file = 0;    // where it was first seen: which of the files,
  std::int64_t offset = 0;  // and at which byte
};

// The class labels of some rows as they are spelled, numbered in the order of their first use.
class LabelBook {
 public:
  // Counts its rows, and returns the label's number.
  int add(std::string_view spelling, LabelUse use);

  const std::vector<std::string>& spellings() const { return spellings_; }
  const std::vector<LabelUse>& uses() const { return uses_; }

 private:
  std::map<std::string, int, std::less<>> numbers_;
  std::vector<std::string> spellings_;
  std::vector<LabelUse> uses_;
};

inline constexpr std::string_view too_many_classes =
    "there are over 10,000 different labels, the most classes that a model may have";
inline constexpr std::string_view choose_label =
    "to predict a number, use --loss squared; choose a table's label column with --label";

// Labels that are all numbers are sorted as numbers, and "+1" and "1.0" both become "1"; others are
// sorted by their bytes.
std::vector<std::string> classes_of(const LabelBook& labels);

// Throws an InputError for a label that is more likely a mistake than a class. If `categorical`
// lists the labels, any word is a class. Returns a warning, or nothing.
std::string check_labels(const LabelBook& labels, std::span<const std::string> paths, bool is_table,
                         bool are_listed);

// Whether these classes of so many rows are evidently amounts, such as whole prices: many numbers,
// unless they count from 0 or 1 and mostly repeat.
bool are_amounts(std::span<const std::string> classes, std::int64_t rows);

bool are_numbers(std::span<const std::string> labels);
// The name of the class that is this number.
std::string plain_spelling(double value);

// For each label, the position of its class, or of the only one that it looks like, or else -1.
std::vector<int> class_positions(const LabelBook& labels, std::span<const std::string> classes);

}  // namespace dist::formats
