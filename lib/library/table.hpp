#pragma once

#include <fmt/core.h>

#include <algorithm>
#include <dist/model.hpp>

#include "base/error.hpp"

namespace dist::library {

// A caller's figure for each state and action: a function, or a sum of terms.
template <class T>
class Table {
 public:
  using Function = std::function<T(std::int64_t, std::int32_t)>;

  Table(const Function& function, std::int64_t actions) : function_(&function), actions_(actions) {}
  Table(std::span<const Term<T>> terms, std::int64_t actions) : terms_(terms), actions_(actions) {}

  void check(const char* name, std::int64_t states) const {
    if (function_ == nullptr && terms_.empty()) throw InputError(name, "it has no term", "");
    for (const Term<T>& term : terms_) {
      const std::int64_t items = (term.by_state ? states : 1) * width_of(term);
      if (std::ssize(term.items) == items) continue;
      throw InputError(name, fmt::format("a term has {} items, not {}", term.items.size(), items),
                       "give one for each state and each action that it depends on");
    }
  }

  T operator()(std::int64_t state, std::int32_t action) const {
    if (function_ != nullptr) return (*function_)(state, action);
    T sum = 0;
    for (const Term<T>& term : terms_) sum += line_of(term, state)[term.by_action ? action : 0];
    return sum;
  }

  // For all actions, in `room` unless a term has them. A function is asked only for the `wanted`.
  template <class Wanted>
  std::span<const T> line(std::int64_t state, std::span<T> room, const Wanted& wanted) const {
    if (terms_.size() == 1 && terms_[0].by_action) return {line_of(terms_[0], state), room.size()};
    for (std::int32_t action = 0; function_ != nullptr && action < actions_; ++action)
      room[action] = wanted(action) ? (*function_)(state, action) : 0;
    if (function_ == nullptr) std::ranges::fill(room, 0);
    for (const Term<T>& term : terms_) add(line_of(term, state), term.by_action, room);
    return room;
  }

  // Whether it is a column plus a row. If so, adds these up, the column from `first_state` on.
  bool split(std::int64_t first_state, std::span<T> column, std::span<T> row) const {
    const auto is_whole = [](const Term<T>& term) { return term.by_state && term.by_action; };
    if (function_ != nullptr || std::ranges::any_of(terms_, is_whole)) return false;
    for (const Term<T>& term : terms_)
      add(line_of(term, first_state), term.by_state || term.by_action,
          term.by_state ? column : row);
    return true;
  }

 private:
  std::int64_t width_of(const Term<T>& term) const { return term.by_action ? actions_ : 1; }
  const T* line_of(const Term<T>& term, std::int64_t state) const {
    return term.items.data() + (term.by_state ? state * width_of(term) : 0);
  }
  static void add(const T* items, bool are_many, std::span<T> sums) {
    if (are_many) {
      for (std::size_t i = 0; i < sums.size(); ++i) sums[i] += items[i];
    } else {
      for (const T item = *items; T & sum : sums) sum += item;
    }
  }

  const Function* function_ = nullptr;
  std::span<const Term<T>> terms_;
  std::int64_t actions_;
};

}  // namespace dist::library
