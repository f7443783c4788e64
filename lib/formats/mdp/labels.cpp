#include "formats/mdp/labels.hpp"

#include <utility>

#include "core/error.hpp"
#include "core/random.hpp"
#include "formats/text/lines.hpp"
#include "formats/text/numbers.hpp"

namespace dist::formats {
namespace {

constexpr std::uint64_t hashed = std::uint64_t{1} << 63;

std::uint64_t key_of(std::string_view label) {
  if (label.size() >= sizeof(std::uint64_t)) return std::hash<std::string_view>{}(label) | hashed;
  std::uint64_t key = label.size();
  for (const unsigned char byte : label) key = key << 8 | byte;
  return key;
}

}  // namespace

LabelList::LabelList(std::string text) : text_(std::move(text)) {
  for (std::size_t i = 0; i < text_.size(); ++i) {
    if (text_[i] == '\n') starts_.push_back(i + 1);
  }
}

void LabelList::push_back(std::string_view label) {
  if (size() == mdp::max_index) {
    throw InputError("", "the model has more than 2,147,483,647 states or actions", "");
  }
  text_.append(label) += '\n';
  starts_.push_back(text_.size());
}

std::size_t LabelSet::place_of(std::string_view label, std::uint64_t key) const {
  const std::size_t mask = slots_.size() - 1;
  for (std::size_t place = scramble(key) & mask;; place = (place + 1) & mask) {
    const Slot slot = slots_[place];
    if (slot.number < 0) return place;
    if (slot.key == key && (key < hashed || list_[slot.number] == label)) return place;
  }
}

void LabelSet::grow() {
  for (const Slot slot : std::exchange(slots_, Buffer<Slot>(2 * slots_.size()))) {
    if (slot.number >= 0) slots_[place_of(list_[slot.number], slot.key)] = slot;
  }
}

mdp::Index LabelSet::add(std::string_view label) {
  if (2 * static_cast<std::size_t>(list_.size()) > slots_.size()) grow();
  const std::uint64_t key = key_of(label);
  Slot& slot = slots_[place_of(label, key)];
  if (slot.number < 0) {
    slot = {key, list_.size()};
    list_.push_back(label);
  }
  return slot.number;
}

std::optional<mdp::Index> LabelSet::find(std::string_view label) const {
  const mdp::Index number = slots_[place_of(label, key_of(label))].number;
  return number < 0 ? std::nullopt : std::optional{number};
}

std::optional<std::int64_t> integer_label(std::string_view label) {
  constexpr std::int64_t limit = std::int64_t{1} << 62;
  if (label.size() > 1 && label[0] == '0' && '0' <= label[1] && label[1] <= '9')
    return std::nullopt;
  const std::optional<std::int64_t> value = parse_integer(label);
  return value && -limit < *value && *value < limit ? value : std::nullopt;
}

std::string Names::shown(mdp::Index number) const {
  return integers ? (*this)[number] : in_quotes((*this)[number]);
}

std::string Names::spelling(std::string_view label) const {
  const std::optional<std::int64_t> value = integers ? integer_label(label) : std::nullopt;
  return value ? std::to_string(*value) : std::string(label);
}

}  // namespace dist::formats
