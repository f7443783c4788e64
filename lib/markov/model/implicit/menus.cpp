#include "markov/model/implicit/menus.hpp"

#include <tsl/robin_map.h>

#include <string_view>

namespace dist::markov {

Menus::Menus(const Kronecker& shock, Index actions, Range states, const std::vector<bool>& terminal,
             const Source& source)
    : actions_(actions),
      range_(states),
      shock_(collect(shock, terminal, source)),
      lengths_(shock_.row_lengths()),
      states_(size() + 1, [&](const auto& add) {
        for (Index state = 0; state < range_.size(); ++state)
          add(is_terminal(state) ? size() : menu_of_[state], state);
      }) {}

// Fills menu_of_ and distributions_, and returns the part of the shock that they use.
Kronecker Menus::collect(const Kronecker& shock, const std::vector<bool>& terminal,
                         const Source& source) {
  Array<std::int64_t> all;
  std::vector<std::int64_t> numbers(actions_), last_numbers(actions_), rows;
  tsl::robin_map<std::size_t, Index> by_hash;
  const auto find_or_add = [&] {
    const auto count = static_cast<Index>(all.size() / actions_);
    const std::size_t hash = std::hash<std::string_view>{}(
        {reinterpret_cast<const char*>(rows.data()), rows.size() * sizeof(rows[0])});
    const Index like = by_hash.try_emplace(hash, count).first->second;
    if (like < count && std::equal(rows.begin(), rows.end(), &all[like * rows.size()])) return like;
    all.append(rows);
    return count;
  };

  menu_of_.resize(range_.size());
  Index menu = none;
  for (Index state = 0; state < range_.size(); ++state) {
    menu_of_[state] = none;
    if (!terminal.empty() && terminal[state]) continue;
    source.numbers_of(static_cast<Index>(range_.begin + state), numbers);
    if (menu == none || numbers != last_numbers) {
      rows = numbers;
      source.to_rows(rows);
      menu = find_or_add();
      std::swap(numbers, last_numbers);
    }
    menu_of_[state] = menu;
  }
  Kronecker used = shock.restricted(all);
  distributions_.resize(all.size());
  std::ranges::copy(all, distributions_.begin());
  return used;
}

Menus Menus::part(Range states, std::vector<bool> terminal) const {
  terminal.resize(states.size());
  for (Index at = 0; at < states.size(); ++at) {
    if (is_terminal(static_cast<Index>(states.begin - range_.begin + at))) terminal[at] = true;
  }
  const auto rows_of = [&](Index state, std::span<std::int64_t> rows) {
    std::ranges::copy(distributions_of(menu_of_[state - range_.begin]), rows.begin());
  };
  return {shock_, actions_, states, terminal, {rows_of}};
}

}  // namespace dist::markov
