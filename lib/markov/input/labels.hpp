#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "markov/model/model.hpp"

namespace dist::formats {

// Labels in one string, each followed by '\n', which is also how they travel between ranks.
class LabelList {
 public:
  LabelList() = default;
  explicit LabelList(std::string text);

  Index size() const { return static_cast<Index>(starts_.size() - 1); }
  const std::string& text() const { return text_; }
  std::string_view operator[](std::int64_t index) const {
    return {text_.data() + starts_[index], starts_[index + 1] - starts_[index] - 1};
  }
  void push_back(std::string_view label);

 private:
  std::string text_;
  std::vector<std::size_t> starts_{0};
};

// The value of a label that is a whole number. With a leading zero, as in 007 or a string of
// bits, it is a word.
std::optional<std::int64_t> integer_label(std::string_view label);

// What users call the states of a block, or the actions. In a format without labels the list is
// empty, and the name is the number.
struct Names {
  Index first = 0;
  LabelList list;
  bool integers = true;
  // The states of a model in the PRISM language are numbered, and have a value for each of these.
  std::vector<std::string> variables;
  std::function<std::string(Index number, std::size_t variable)> value_of;

  std::string operator[](Index number) const {
    return list.size() == 0 ? std::to_string(number) : std::string(list[number - first]);
  }
  // For a message: 7, or 'low stock'.
  std::string shown(Index number) const;
  // How operator[] spells a label: in NFC, and among integers 3.0 is 3.
  std::string spelling(std::string_view label) const;
};

}  // namespace dist::formats
