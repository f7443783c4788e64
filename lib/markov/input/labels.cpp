#include "markov/input/labels.hpp"

#include <utility>

#include "base/error.hpp"
#include "formats/text/lines.hpp"
#include "formats/text/numbers.hpp"
#include "formats/text/unicode.hpp"

namespace dist::formats {

LabelList::LabelList(std::string text) : text_(std::move(text)) {
  for (std::size_t i = 0; i < text_.size(); ++i) {
    if (text_[i] == '\n') starts_.push_back(i + 1);
  }
}

void LabelList::push_back(std::string_view label) {
  if (size() == max_index) {
    throw InputError("", "the model has more than 2,147,483,647 states or actions", "");
  }
  text_.append(label) += '\n';
  starts_.push_back(text_.size());
}

std::optional<std::int64_t> integer_label(std::string_view label) {
  constexpr std::int64_t limit = std::int64_t{1} << 62;
  if (label.size() > 1 && label[0] == '0' && '0' <= label[1] && label[1] <= '9')
    return std::nullopt;
  const std::optional<std::int64_t> value = parse_integer(label);
  return value && -limit < *value && *value < limit ? value : std::nullopt;
}

std::string Names::shown(Index number) const {
  if (!variables.empty()) {
    std::string text = (*this)[number];
    for (std::size_t k = 0; k < variables.size(); ++k)
      text += (k == 0 ? " (" : ", ") + variables[k] + '=' + value_of(number, k);
    return text + ')';
  }
  return integers ? (*this)[number] : in_quotes((*this)[number]);
}

std::string Names::spelling(std::string_view label) const {
  const std::optional<std::int64_t> value = integers ? integer_label(label) : std::nullopt;
  return value ? std::to_string(*value) : normalized(label).value_or(std::string(label));
}

}  // namespace dist::formats
