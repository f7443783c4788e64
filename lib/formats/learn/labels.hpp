#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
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
  // Counts a row. Returns nothing for a label beyond the most classes that a model may have.
  std::optional<int> add(std::string_view spelling, LabelUse use);

  const std::vector<std::string>& spellings() const { return spellings_; }
  const std::vector<LabelUse>& uses() const { return uses_; }

 private:
  std::map<std::string, int, std::less<>> numbers_;
  std::vector<std::string> spellings_;
  std::vector<LabelUse> uses_;
};

// The classes of a training set. Labels that are all numbers are sorted as numbers, and "+1" and
// "1.0" both become "1"; others are sorted by their bytes. Throws an InputError for labels that are
// more likely a mistake than a class.
std::vector<std::string> classes_of(const LabelBook& labels, std::span<const std::string> paths);

// Throws an InputError if the first row of a LIBSVM file looks like a title.
void refuse_title(const LabelBook& labels, std::span<const std::string> paths);

// Throws an InputError for words that may be no classes: two that look alike, one that may mark a
// gap, or nearly one for each row. `column` is what `categorical` would have to list.
void refuse_doubtful(const LabelBook& labels, std::span<const std::string> paths,
                     const std::string& column);

// A warning about the first class of a single row; empty if there is none.
std::string doubt_about_labels(const LabelBook& labels, std::span<const std::string> paths);

bool are_numbers(std::span<const std::string> labels);
// The name of the class that is this number.
std::string plain_spelling(double value);

// For each label, the position of its class, or of the only one that it looks like, or else -1.
std::vector<int> class_positions(const LabelBook& labels, std::span<const std::string> classes);

}  // namespace dist::formats
